#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

namespace millpond::detail {

/// Reports the exception being handled as a failure of `action`.
void report_current_exception(char const* action) noexcept;

/// What `attempt` does about an exception. By default, nothing.
struct on_failure {
  char const* report = nullptr;  ///< The action to report as failed, such as "freeing a block".
  bool retry = false;            ///< Try once more first. The work must be safe to repeat.
};

/// Runs `work` where nothing may throw, and returns whether it finished.
template <class Work>
bool attempt(on_failure policy, Work&& work) noexcept {
  for (bool is_last = !policy.retry;; is_last = true) {
    try {
      work();
      return true;
    } catch (...) {
      if (!is_last) continue;
      if (policy.report != nullptr) report_current_exception(policy.report);
      return false;
    }
  }
}

/// Ignores the exception: for a failure that has a safe fallback, or cannot be reported.
template <class Work>
bool attempt(Work&& work) noexcept {
  return attempt({}, work);
}

}  // namespace millpond::detail

#endif

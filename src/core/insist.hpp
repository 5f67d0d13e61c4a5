#pragma once

#include "core/reporting.hpp"

namespace millpond::detail {

/// As `succeeds`, with a second try. `work` must bear being repeated.
template <class Work>
bool try_twice(Work const& work) noexcept {
  if (succeeds(work)) return true;
  return succeeds(work);
}

/// Runs `work` that no one will come back to, such as giving memory back in a destructor: a second
/// time if it throws, and only then is that reported. `work` must bear being repeated.
template <class Work>
bool insist(char const* action, Work const& work) noexcept {
  return succeeds(work) || report_if_throws(action, work);
}

}  // namespace millpond::detail

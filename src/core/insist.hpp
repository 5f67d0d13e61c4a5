#pragma once

#include "core/reporting.hpp"

namespace millpond::detail {

/// Runs `work` that no one will come back to, such as giving memory back in a destructor: a second
/// time if it throws, and only then is that reported. `work` must bear being repeated.
template <class Work>
bool insist(char const* action, Work const& work) noexcept {
  return succeeds(work) || report_if_throws(action, work);
}

}  // namespace millpond::detail

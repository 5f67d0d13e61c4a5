#pragma once

#include <atomic>

namespace millpond::detail {

/// Tells a process that takes memory from the library from one that only links it.
inline constinit std::atomic<bool> any_upstream_was_made{false};

}  // namespace millpond::detail

#pragma once

#include <millpond/core/call_watcher.hpp>

namespace millpond::detail {

/// Null for none. Calls to this do not overlap.
void set_call_watcher(call_watcher* watcher) noexcept;

/// For good, gives every call to `first`, which passes it on to `watcher_behind` if that is not
/// null. Takes no lock.
void put_watcher_in_front(call_watcher& first) noexcept;
[[nodiscard]] call_watcher* watcher_behind() noexcept;

}  // namespace millpond::detail

#pragma once

#include <millpond/core/call_watcher.hpp>

namespace millpond::detail {

/// Null removes the watcher. Not to be called from two threads at once.
void set_call_watcher(call_watcher* watcher) noexcept;

/// Permanently routes every call to `first`, which passes it on to `watcher_behind` if that is not
/// null. Takes no lock.
void put_watcher_in_front(call_watcher& first) noexcept;
[[nodiscard]] call_watcher* watcher_behind() noexcept;

}  // namespace millpond::detail

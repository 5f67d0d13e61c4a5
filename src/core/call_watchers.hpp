#pragma once

#include <millpond/core/call_watcher.hpp>

#include <cstdint>

namespace millpond::detail {

/// The order in which watchers see a call.
enum class watcher_place : std::uint8_t { loss_guard, run, leak_check };

/// Null removes the watcher. Takes no lock.
void set_call_watcher(watcher_place place, call_watcher* watcher) noexcept;
/// What the watcher in `place` passes a call to: the next, or one that just calls the stack.
[[nodiscard]] call_watcher& watcher_behind(watcher_place place) noexcept;

/// The same for `millpond run`, whose watcher is in a library of its own.
struct run_watcher {
  static void set(call_watcher& watcher) noexcept;
  [[nodiscard]] static call_watcher& next() noexcept;
};

}  // namespace millpond::detail

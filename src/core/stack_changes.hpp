#pragma once

#include <atomic>
#include <cstdint>

/// For code that remembers a stack between calls.
namespace millpond::detail {

/// Changes whenever a remembered stack may have been replaced or dropped. Never zero.
extern std::atomic<std::uint64_t> stack_generation;

/// Advances that, and calls the listener. No lock is held.
void announce_stack_change() noexcept;
/// Replaces the listener before.
void on_stack_change(void (*listener)() noexcept) noexcept;

}  // namespace millpond::detail

#pragma once

#include <millpond/core/layer.hpp>

#include <atomic>

namespace millpond::detail {

/// Set in the child of a fork made after the device's first use. CUDA does not work there, and
/// threads that are gone may hold any lock of what the child inherited.
extern std::atomic<bool> is_forked_child;

/// Throws `cuda_error`.
[[noreturn]] void refuse_forked_child();

/// Whether this is such a child, and the layer is one of the parent's device's.
[[nodiscard]] inline bool is_parents(layer const& stack) noexcept {
  return is_forked_child.load(std::memory_order_relaxed) && stack.device() != any_device;
}
inline void refuse_if_parents(layer const& stack) {
  if (is_parents(stack)) refuse_forked_child();
}

}  // namespace millpond::detail

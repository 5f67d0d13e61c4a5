#pragma once

#include <millpond/core/layer.hpp>

#include <atomic>

namespace millpond::detail {

/// Set in the child of a fork made after the device's first use. CUDA does not work there, and any
/// inherited lock may be held by a thread that the child does not have.
extern std::atomic<bool> is_forked_child;

/// Throws `cuda_error`.
[[noreturn]] void refuse_forked_child();

/// Whether this is such a child, and the layer belongs to a device and so to the parent.
[[nodiscard]] inline bool is_parents(layer const& stack) noexcept {
  return is_forked_child.load(std::memory_order_relaxed) && stack.device() != any_device;
}
inline void refuse_if_parents(layer const& stack) {
  if (is_parents(stack)) refuse_forked_child();
}

}  // namespace millpond::detail

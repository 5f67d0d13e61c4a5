#pragma once

#include "config/stack_watcher.hpp"

#include <millpond/core/layer.hpp>

/// What the environment and the watcher make of a device's stack.
namespace millpond::detail {

/// Stands for the stack of `MILLPOND_RESOURCE`, and makes it only if it is used. So a program that
/// sets its own at startup gets a resource to restore later, and pays nothing for it.
[[nodiscard]] layer_share deferred_default_stack(int device);
/// False only for one of those that has not been used.
[[nodiscard]] bool is_made(layer const& stack) noexcept;

/// `stack` within the adaptors of `MILLPOND_ADAPTORS`, unless its calls already pass through them.
[[nodiscard]] layer_share with_environment_adaptors(layer_share stack, int device);

/// A stack that has its adaptors, as it is handed out: made if it was deferred, and watched once.
[[nodiscard]] layer_share ready_for_use(layer_share stack, int device, stack_watcher watcher);

}  // namespace millpond::detail

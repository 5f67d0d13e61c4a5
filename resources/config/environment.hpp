#pragma once

#include <millpond/core/layer.hpp>

/// How the environment variables set a device's stack.
namespace millpond::detail {

/// Stands for the stack of `MILLPOND_RESOURCE`, and makes it only if it is used. So a program that
/// sets its own at startup gets a resource to restore later, and pays nothing for it.
[[nodiscard]] layer_share deferred_default_stack(int device);
/// False only for one of those that has not been used.
[[nodiscard]] bool is_made(layer const& stack) noexcept;

/// `stack` within the adaptors of `MILLPOND_ADAPTORS`, unless its calls already pass through them.
[[nodiscard]] layer_share with_environment_adaptors(layer_share stack, int device);

/// The stack that a deferred one stands for, made now if need be; or else `stack`.
[[nodiscard]] layer_share made_stack(layer_share const& stack);

/// Reports each variable that is set and was never used, if the process took memory from the
/// library at all: variables are inherited by programs that they were not meant for.
void report_unused_variables();

}  // namespace millpond::detail

#pragma once

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

/// The stacks that a free by address asks for its block. Each is kept alive while it is in use or
/// has blocks of the C interface. No two have a layer in common, so at most one knows an address.
namespace millpond::detail {

struct known_stack;

/// One thread's use of a known stack. Empty if `stack` is null.
struct stack_use {
  layer* stack = nullptr;
  known_stack* known = nullptr;
  std::ptrdiff_t blocks = 0;  ///< Allocated less freed, during this use.
  /// The `stack_generation` for as long as which the use may go on between calls; or zero, if the
  /// stack may refer to objects of the program's and so must not outlive its other owners.
  std::uint64_t lasts_for = 0;
};

/// To allocate from `stack`, which had an owner in `generation`. Empty if it cannot be a known
/// stack: it does not know its sizes, or has a layer in common with one that is known.
[[nodiscard]] stack_use use_stack(layer& stack, std::uint64_t generation);
/// Empty if no known stack has a live block there.
[[nodiscard]] stack_use use_stack_that_has(void* block) noexcept;
/// Leaves it empty. This may destroy the stack.
void end_use(stack_use& use) noexcept;

[[nodiscard]] std::vector<layer_share> known_stacks_of(int device);

}  // namespace millpond::detail

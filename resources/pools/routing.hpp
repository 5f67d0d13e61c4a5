#pragma once

#include <millpond/core/errors.hpp>
#include <millpond/core/layer.hpp>

#include <vector>

/// For layers that choose between several resources.
namespace millpond::detail {

/// Throws `std::invalid_argument` if two are of different devices.
[[nodiscard]] int common_device(std::vector<layer*> const& targets);
/// The handles and the parser see to it that there is some.
[[nodiscard]] memory_access common_access(std::vector<layer*> const& targets) noexcept;

/// Trims `stack` if it has idle memory, and returns whether it did.
[[nodiscard]] bool release_idle_memory(layer& stack);

/// Returns `allocate()`, tried once more if other parts of `stack` were sitting on memory.
template <class Allocate>
[[nodiscard]] void* allocate_or_trim(layer& stack, Allocate allocate) {
  for (bool retried = false;; retried = true) {
    try {
      return allocate();
    } catch (out_of_memory& error) {
      if (!retried && release_idle_memory(stack)) continue;
      error.set_stack(stack.describe());
      throw;
    }
  }
}

}  // namespace millpond::detail

#pragma once

#include <millpond/core/units.hpp>
#include <millpond/diagnostics/call_stack.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace millpond::detail {

/// Never changed or freed once it is stored. It has native frames or given ones, not both.
struct stored_stack {
  std::vector<void*> return_addresses;           ///< Innermost first.
  std::vector<stack_frame const*> given_frames;  ///< Innermost first.
  stored_stack const* outer = nullptr;           ///< The frames that called these.
};

/// What captured stacks may take in all. Later ones are stored as one frame that says so.
inline constexpr std::size_t max_captured_bytes = 64_MiB;

// Equal stacks are stored once. Neither function takes a lock, and both may throw `std::bad_alloc`.

[[nodiscard]] stored_stack const* store_stack(std::span<void* const> return_addresses,
                                              stored_stack const* outer);
[[nodiscard]] stored_stack const* store_stack(std::vector<stack_frame> const& frames,
                                              stored_stack const* outer, bool is_captured);

}  // namespace millpond::detail

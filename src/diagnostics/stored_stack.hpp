#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <cstdint>
#include <vector>

namespace millpond::detail {

/// Never changed or freed once it is in the table.
struct stored_stack {
  stored_stack const* next_in_bucket;
  std::uint64_t hash;
  std::vector<void*> return_addresses;    ///< Innermost first.
  std::vector<stack_frame> given_frames;  ///< In their place, from `call_stack::of`.
};

}  // namespace millpond::detail

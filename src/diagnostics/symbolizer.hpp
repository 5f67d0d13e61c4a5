#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <vector>

namespace millpond::detail {

struct resolved_frame {
  stack_frame frame;
  bool ours;  ///< In the library, or in one of its public headers.
};

/// The call that a return address stands for, after any that were inlined there.
[[nodiscard]] std::vector<resolved_frame> resolve(void* return_address);

}  // namespace millpond::detail

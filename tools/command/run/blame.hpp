#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <vector>

namespace millpond::command {

/// Whether a block that was never freed is one that a framework or one of CUDA's libraries keeps on
/// purpose. A handle or a plan that the program itself made, and did not destroy, is not.
[[nodiscard]] bool is_kept_on_purpose(std::vector<stack_frame> const& frames);

}  // namespace millpond::command

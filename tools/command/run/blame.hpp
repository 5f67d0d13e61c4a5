#pragma once

#include <millpond/diagnostics/call_stack.hpp>

#include <vector>

namespace millpond::command {

/// Whose a block is, by the names in its call stack.
struct blame {
  /// Without the insides of CUDA's libraries and of their bindings.
  std::vector<stack_frame> frames;
  /// One of CUDA's libraries took it for itself.
  bool is_for_library = false;
  /// A framework or one of those libraries may keep it for good. A handle or a plan that the
  /// program itself has made is the program's to destroy.
  bool may_be_kept = false;
};

[[nodiscard]] blame blame_for(std::vector<stack_frame> const& frames);

}  // namespace millpond::command

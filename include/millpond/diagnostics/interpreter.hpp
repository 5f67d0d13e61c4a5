#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/diagnostics/call_stack.hpp>

#include <cstdint>
#include <vector>

namespace millpond::detail {

/// How `call_stack::capture` learns an interpreter's frames. The functions run on any thread, under
/// any lock, so they must wait for nothing.
struct interpreter {
  /// A hash of the calling thread's frames, or zero if it has none.
  std::uint64_t (*fingerprint)() noexcept;
  /// Those frames, innermost first. Asked only for a fingerprint that is not in the cache.
  std::vector<stack_frame> (*frames)();
  /// The stack of the thread that waits for the calling thread's work, if any does.
  call_stack (*waiting_caller)() noexcept;
  /// A function of the interpreter. Its frames replace the native ones from that module outwards.
  void const* evaluator;
};

/// Call it once. The native frames of the module that holds `fingerprint` count as millpond's own.
void set_interpreter(interpreter const& hooks);

}  // namespace millpond::detail

#endif

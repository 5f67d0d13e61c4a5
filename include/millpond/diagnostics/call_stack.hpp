#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace millpond {

/// Of native frames, and of Python's. A deeper stack keeps its innermost frames.
inline constexpr std::size_t max_call_stack_depth = 64;
inline constexpr std::size_t max_interpreter_depth = 512;

/// One call in a `call_stack`.
struct stack_frame {
  std::string function;    ///< Empty without symbols.
  std::string file;        ///< Empty without debug information.
  int line = 0;            ///< Zero without debug information.
  std::string module;      ///< The program or shared library. Empty for a Python frame.
  std::size_t offset = 0;  ///< Within `module`, as `addr2line` takes it.

  /// Field by field.
  friend bool operator==(stack_frame const&, stack_frame const&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, stack_frame const& frame) {
    return Hash::combine(static_cast<Hash&&>(state), frame.function, frame.file, frame.line,
                         frame.module, frame.offset);
  }
};

namespace detail {
struct stored_stack;
}  // namespace detail

/// Where a call came from. Each distinct stack is stored once, until the process ends, so this is
/// one pointer. The program needs no frame pointers.
class call_stack {
 public:
  /// Python's frames are there once the Python package has been imported.
  enum class frames_of : std::uint8_t {
    interpreter,  ///< Python's alone, and so none on a thread that runs no Python. The faster.
    both,         ///< The native frames out to the innermost call from Python, and then Python's.
  };

  call_stack() = default;

  /// The calling thread's. It reads no symbols, and neither needs nor takes the GIL.
  [[nodiscard]] static call_stack capture(frames_of wanted = frames_of::both) noexcept;
  /// One with these frames, innermost first, however many they are.
  [[nodiscard]] static call_stack of(std::vector<stack_frame> const& frames);

  /// Innermost first, inlined calls included: from the program's own call, not the standard
  /// library's or millpond's, out to `main` or to the start of the thread or the test.
  [[nodiscard]] std::vector<stack_frame> frames() const;
  /// One indented line for each frame. Beside Python's, native frames with no line are left out.
  [[nodiscard]] std::string describe() const;
  /// The innermost frame with a line that is not in the standard library or CCCL. Without one, a
  /// frame with no `file`.
  [[nodiscard]] stack_frame origin() const;

  /// True if none was kept.
  [[nodiscard]] bool empty() const noexcept { return stored_ == nullptr; }

  /// In constant time, as is `std::hash`.
  friend bool operator==(call_stack, call_stack) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, call_stack stack) {
    return Hash::combine(static_cast<Hash&&>(state), stack.stored_);
  }

 private:
  friend std::hash<call_stack>;

  detail::stored_stack const* stored_ = nullptr;
};

/// Makes `call_stack::capture` give `stack` on the calling thread, in a scope: for a worker that
/// runs another thread's task, or to walk the stack once for several layers. An empty one lets it
/// capture.
class scoped_call_stack {
 public:
  /// Until the end of the scope.
  explicit scoped_call_stack(call_stack stack) noexcept;
  scoped_call_stack(scoped_call_stack const&) = delete;
  scoped_call_stack& operator=(scoped_call_stack const&) = delete;
  ~scoped_call_stack();

 private:
  call_stack outer_;
};

}  // namespace millpond

/// \cond
template <>
struct std::hash<millpond::call_stack> {
  [[nodiscard]] std::size_t operator()(millpond::call_stack stack) const noexcept {
    return std::hash<void const*>{}(stack.stored_);
  }
};
/// \endcond

#endif

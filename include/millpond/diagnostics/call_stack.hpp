#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace millpond {

/// A deeper stack keeps its innermost frames.
inline constexpr std::size_t max_call_stack_depth = 64;

/// One call in a `call_stack`.
struct stack_frame {
  std::string function;    ///< Empty without symbols.
  std::string file;        ///< Empty without debug information.
  int line = 0;            ///< Zero without debug information.
  std::string module;      ///< The program or shared library.
  std::size_t offset = 0;  ///< Within `module`, as `addr2line` takes it.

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
  call_stack() = default;

  /// The calling thread's. Reads no symbols.
  [[nodiscard]] static call_stack capture() noexcept;
  /// One that an interpreter describes, innermost first.
  [[nodiscard]] static call_stack of(std::vector<stack_frame> frames);

  /// Innermost first, inlined calls included: from the program's own call, not the standard
  /// library's or millpond's, out to `main` or to the start of the thread or the test.
  [[nodiscard]] std::vector<stack_frame> frames() const;
  /// One indented line for each frame.
  [[nodiscard]] std::string describe() const;
  /// The innermost frame with a line that is not in the standard library or CCCL. Without one, a
  /// frame with no `file`.
  [[nodiscard]] stack_frame origin() const;

  /// True if none was kept.
  [[nodiscard]] bool empty() const noexcept { return stored_ == nullptr; }

  /// In constant time.
  friend bool operator==(call_stack, call_stack) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, call_stack stack) {
    return Hash::combine(static_cast<Hash&&>(state), stack.stored_);
  }

 private:
  detail::stored_stack const* stored_ = nullptr;
};

}  // namespace millpond

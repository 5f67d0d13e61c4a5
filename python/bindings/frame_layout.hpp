#pragma once

#include <Python.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace millpond::python {

template <class Value = std::uintptr_t>
[[nodiscard]] Value read_at(std::uintptr_t object, std::size_t offset) noexcept {
  Value value;
  // NOLINTNEXTLINE(performance-no-int-to-ptr, bugprone-sizeof-expression)
  std::memcpy(static_cast<void*>(&value), reinterpret_cast<void*>(object + offset), sizeof value);
  return value;
}

/// Where this CPython keeps a thread's frames. Its API for them needs the GIL and allocates, so
/// they are read in place. No offset is assumed: each is found by looking for what that API
/// reports.
struct frame_layout {
  /// Needs the GIL. Empty if any field is not found.
  [[nodiscard]] static std::optional<frame_layout> measure();

  /// Zero if the thread runs no Python.
  [[nodiscard]] std::uintptr_t innermost(PyThreadState* thread) const noexcept {
    std::uintptr_t const found = read_at(reinterpret_cast<std::uintptr_t>(thread), current);
    return within_c_frame ? read_at(found, *within_c_frame) : found;
  }
  [[nodiscard]] std::uintptr_t caller_of(std::uintptr_t frame) const noexcept {
    return read_at(frame, previous);
  }
  /// In a frame that marks a call from C, this may be null or another kind of object.
  [[nodiscard]] std::uintptr_t code_of(std::uintptr_t frame) const noexcept {
    return read_at(frame, code) & ~tag_bits;
  }
  /// In bytes from the start of the bytecode, as `f_lasti` is.
  [[nodiscard]] std::intptr_t position_of(std::uintptr_t frame) const noexcept {
#if PY_VERSION_HEX < 0x030b0000
    return std::intptr_t{2} * read_at<int>(frame, instruction);
#else
    return static_cast<std::intptr_t>(read_at(frame, instruction) - code_of(frame) - bytecode);
#endif
  }

  /// From 3.14, a reference in a frame has flags here.
  static constexpr std::uintptr_t tag_bits = 3;

  // In a thread's state. In 3.11 and 3.12 it points to a struct on the C stack, which has the
  // frame.
  std::size_t current = 0;
  std::optional<std::size_t> within_c_frame;
  // In a frame.
  std::size_t previous = 0;
  std::size_t code = 0;
  std::size_t instruction = 0;
  // In a code object.
  std::size_t name = 0;
  std::size_t file = 0;
  std::size_t bytecode = 0;
  // In a type.
  std::size_t destructor = 0;

  /// `PyCode_Addr2Line`, which is not in the limited API. It only reads.
  int (*line_at)(PyObject* code, int position) = nullptr;
  PyObject* code_type = nullptr;
};

}  // namespace millpond::python

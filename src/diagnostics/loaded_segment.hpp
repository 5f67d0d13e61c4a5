#pragma once

#include "core/address.hpp"

#include <cstddef>

namespace millpond::detail {

/// A segment of the program or of a shared library.
struct loaded_segment {
  char const* path = nullptr;  ///< Empty for the program, and null if no module has the address.
  address bias = 0;            ///< From an address in the file to one in memory.
  address begin = 0;
  std::size_t size = 0;

  [[nodiscard]] bool holds(void const* code) const noexcept {
    return address_of(code) - begin < size;
  }
};

/// Unlike `dladdr`, it does not wait for a library's constructors, which may be waiting for a lock
/// that the caller holds.
[[nodiscard]] loaded_segment segment_of(void const* code) noexcept;

}  // namespace millpond::detail

#pragma once

#include <cstdint>

namespace millpond::detail {

/// A pointer as a number, for arithmetic on memory that the host cannot touch.
using address = std::uintptr_t;

[[nodiscard]] inline address address_of(void const* pointer) noexcept {
  return reinterpret_cast<address>(pointer);
}

[[nodiscard]] inline void* pointer_to(address at) noexcept {
  return reinterpret_cast<void*>(at);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace millpond::detail

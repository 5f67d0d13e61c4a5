#pragma once

#include <cstdint>

/// Python passes device pointers and stream handles as integers.
namespace millpond::python {

[[nodiscard]] inline std::uintptr_t address_of(void const* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

[[nodiscard]] inline void* pointer_to(std::uintptr_t address) noexcept {
  return reinterpret_cast<void*>(address);
}

}  // namespace millpond::python

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/units.hpp>

#include <cstddef>
#include <cstdint>

namespace millpond {

/// Whether resources accept it.
[[nodiscard]] constexpr bool is_supported_alignment(std::size_t alignment) noexcept {
  return is_power_of_two(alignment) && alignment <= max_alignment;
}

/// `alignment` is a power of two.
[[nodiscard]] inline bool is_pointer_aligned(void const* pointer,
                                             std::size_t alignment = default_alignment) noexcept {
  return is_aligned(reinterpret_cast<std::uintptr_t>(pointer), alignment);
}

}  // namespace millpond

#endif

#pragma once

#include <cstddef>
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

/// A number of `bits` bits that any pattern of addresses spreads evenly (Fibonacci hashing).
[[nodiscard]] constexpr std::uint64_t address_hash(address at, unsigned bits) noexcept {
  return (at * 0x9E37'79B9'7F4A'7C15) >> (64U - bits);
}

/// The bytes from `begin` up to, but not including, `end`.
struct byte_range {
  [[nodiscard]] std::size_t size() const noexcept { return end - begin; }

  address begin;
  address end;
};

}  // namespace millpond::detail

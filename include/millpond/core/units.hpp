#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <cstddef>
#include <string>

namespace millpond {

/// What CUDA's own allocators guarantee, and the default of every call.
inline constexpr std::size_t default_alignment = 256;
/// A larger alignment is an `std::invalid_argument`.
inline constexpr std::size_t max_alignment = std::size_t{1} << 30;
/// A larger request is `out_of_memory` at once, so no layer's arithmetic can overflow.
inline constexpr std::size_t max_request = std::size_t{1} << 56;

/// False for zero.
[[nodiscard]] constexpr bool is_power_of_two(std::size_t value) noexcept {
  return value != 0 && (value & (value - 1)) == 0;
}

/// `alignment` is a power of two.
[[nodiscard]] constexpr std::size_t align_down(std::size_t value, std::size_t alignment) noexcept {
  return value & ~(alignment - 1);
}
[[nodiscard]] constexpr std::size_t align_up(std::size_t value, std::size_t alignment) noexcept {
  return align_down(value + alignment - 1, alignment);
}
[[nodiscard]] constexpr bool is_aligned(std::size_t value, std::size_t alignment) noexcept {
  return (value & (alignment - 1)) == 0;
}

/// Rounded, for people: "1.50 GiB".
[[nodiscard]] std::string format_bytes(std::size_t bytes);

/// A number of bytes, or a percentage of a device's total memory.
class memory_amount {
 public:
  /// That many bytes on any device.
  constexpr memory_amount(std::size_t bytes = 0) noexcept : bytes_{bytes} {}

  /// Throws `std::invalid_argument` outside 0 to 100.
  [[nodiscard]] static memory_amount percent(double percentage);

  /// What it comes to on a device of that size.
  [[nodiscard]] std::size_t bytes(std::size_t device_total) const noexcept;
  /// Exact, as a stack description spells it: "1536MiB", "50%".
  [[nodiscard]] std::string describe() const;

  /// A percentage equals no number of bytes but zero.
  friend bool operator==(memory_amount const&, memory_amount const&) = default;

 private:
  std::size_t bytes_;
  double percentage_ = 0;
};

inline namespace literals {

/// In bytes, by powers of 1024.
constexpr std::size_t operator""_KiB(unsigned long long count) noexcept { return count << 10U; }
constexpr std::size_t operator""_MiB(unsigned long long count) noexcept { return count << 20U; }
constexpr std::size_t operator""_GiB(unsigned long long count) noexcept { return count << 30U; }
constexpr std::size_t operator""_TiB(unsigned long long count) noexcept { return count << 40U; }
/// Of a device's total memory.
inline memory_amount operator""_percent(unsigned long long percentage) {
  return memory_amount::percent(static_cast<double>(percentage));
}

}  // namespace literals
}  // namespace millpond

#endif

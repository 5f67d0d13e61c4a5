#pragma once

#include <bit>
#include <cstdint>

namespace millpond::detail {

/// The most devices that the library uses.
inline constexpr int max_devices = 64;

class device_set {
 public:
  constexpr device_set() = default;
  [[nodiscard]] static constexpr device_set of(int device) noexcept {
    return device_set{std::uint64_t{1} << static_cast<unsigned>(device)};
  }
  /// Devices 0 to `count` - 1. There is at least one.
  [[nodiscard]] static constexpr device_set first(int count) noexcept {
    return device_set{~std::uint64_t{0} >> static_cast<unsigned>(max_devices - count)};
  }

  [[nodiscard]] constexpr bool empty() const noexcept { return bits_ == 0; }
  [[nodiscard]] constexpr bool contains(int device) const noexcept {
    return (bits_ & of(device).bits_) != 0;
  }
  constexpr void add(device_set more) noexcept { bits_ |= more.bits_; }
  constexpr void add(int device) noexcept { add(of(device)); }
  constexpr void remove(int device) noexcept { bits_ &= ~of(device).bits_; }

  /// Calls `visit(int device)` on each.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uint64_t left = bits_; left != 0; left &= left - 1) visit(std::countr_zero(left));
  }

 private:
  constexpr explicit device_set(std::uint64_t bits) noexcept : bits_{bits} {}

  std::uint64_t bits_ = 0;
};

}  // namespace millpond::detail

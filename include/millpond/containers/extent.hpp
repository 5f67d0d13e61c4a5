#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/host_device.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace millpond {

/// A size or an offset in each dimension, outermost first: `{height, width}` or
/// `{depth, height, width}`.
template <std::size_t Rank>
class extent {
  static_assert(Rank >= 1 && Rank <= 3);

 public:
  extent() = default;
  /// One number for each dimension.
  template <std::integral... Sizes>
    requires(sizeof...(Sizes) == Rank)
  MILLPOND_HOST_DEVICE constexpr extent(Sizes... sizes) noexcept
      : sizes_{static_cast<std::size_t>(sizes)...} {}

  /// Axis 0 is the outermost.
  MILLPOND_HOST_DEVICE constexpr std::size_t& operator[](std::size_t axis) { return sizes_[axis]; }
  MILLPOND_HOST_DEVICE constexpr std::size_t operator[](std::size_t axis) const {
    return sizes_[axis];
  }

  /// A dimension that it lacks is 1.
  [[nodiscard]] MILLPOND_HOST_DEVICE constexpr std::size_t width() const { return inner<1>(); }
  [[nodiscard]] MILLPOND_HOST_DEVICE constexpr std::size_t height() const { return inner<2>(); }
  [[nodiscard]] MILLPOND_HOST_DEVICE constexpr std::size_t depth() const { return inner<3>(); }
  /// The product of all dimensions.
  [[nodiscard]] MILLPOND_HOST_DEVICE constexpr std::size_t count() const {
    return width() * height() * depth();
  }

  /// Dimension by dimension.
  friend bool operator==(extent const&, extent const&) = default;

 private:
  template <std::size_t Place>
  [[nodiscard]] MILLPOND_HOST_DEVICE constexpr std::size_t inner() const {
    if constexpr (Place <= Rank) {
      return sizes_[Rank - Place];
    } else {
      return 1;
    }
  }

  std::size_t sizes_[Rank]{};
};

/// For arrays and views with pitched rows.
using extent_2d = extent<2>;
using extent_3d = extent<3>;

/// What a container of a rank takes as a size or an offset.
template <std::size_t Rank>
using shape = std::conditional_t<Rank == 1, std::size_t, extent<Rank>>;

namespace detail {

/// The compiled code works in three dimensions, whatever the rank.
using box = extent<3>;

/// `missing` stands for the dimensions that the rank lacks: 1 in a size, 0 in an offset.
template <std::size_t Rank>
[[nodiscard]] constexpr box to_box(extent<Rank> sizes, std::size_t missing = 1) noexcept {
  box result{missing, missing, missing};
  for (std::size_t axis = 0; axis < Rank; ++axis) result[3 - Rank + axis] = sizes[axis];
  return result;
}

template <std::size_t Rank>
[[nodiscard]] constexpr shape<Rank> to_shape(box sizes) noexcept {
  if constexpr (Rank == 1) {
    return sizes.width();
  } else if constexpr (Rank == 2) {
    return {sizes.height(), sizes.width()};
  } else {
    return sizes;
  }
}

}  // namespace detail
}  // namespace millpond

#endif

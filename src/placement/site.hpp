#pragma once

#include "placement/free_ranges.hpp"
#include "placement/range.hpp"

#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Where a block can go once a run of neighbouring ranges is put together.
struct site {
  range* first;  ///< Contains `begin`.
  address begin;
  std::size_t missing;  ///< The bytes of whole pages that must be mapped there.
};

/// Looks for sites across one owner's free ranges, those that anyone may take, and, if given, the
/// holes: addresses with no page behind them. The caller may use all three.
struct site_finder {
  free_ranges const& own;
  free_ranges const& common;
  free_ranges const* holes = nullptr;
  std::size_t page_size = granule;

  /// The site of `size` bytes at `begin`, which lies at or after `from`, if there is one.
  [[nodiscard]] std::optional<site> at(range& from, address begin, std::size_t size) const noexcept;

  /// The site with the least missing, and of those the lowest. It tries the runs around the
  /// `patience` largest holes or, with none given, common ranges.
  [[nodiscard]] std::optional<site> best(block_shape const& shape,
                                         std::size_t patience) const noexcept;
};

}  // namespace millpond::detail

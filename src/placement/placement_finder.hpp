#pragma once

#include "placement/free_ranges.hpp"
#include "placement/range.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Where a block can go once a run of neighbouring ranges is put together.
struct placement {
  range* first;  ///< Contains `begin`.
  address begin;
  std::size_t missing;  ///< The bytes that must be mapped there.
};

/// Addresses with no page behind them.
struct hole_set {
  /// What to map of `hole` for a block from `begin` to `end`.
  [[nodiscard]] byte_range part_for(range const& hole, address begin, address end) const noexcept {
    return {align_down(std::max(begin, hole.begin), grain),
            std::min(hole.end(), align_up(end, grain))};
  }

  free_ranges* ranges = nullptr;
  std::size_t grain = granule;  ///< Holes begin and end on multiples of this.
};

/// Looks for placements across one owner's free ranges, those that anyone may take, and, if given,
/// the holes. The caller may use all three.
struct placement_finder {
  free_ranges const& own;
  free_ranges const& central;
  hole_set holes{};

  /// The placement of `size` bytes at `begin`, which lies at or after `from`, if there is one.
  [[nodiscard]] std::optional<placement> at(range& from, address begin,
                                            std::size_t size) const noexcept;

  /// The placement with the least missing, and of those the lowest. It tries the runs around the
  /// `search_limit` largest holes or, with none given, central ranges.
  [[nodiscard]] std::optional<placement> best(block_shape const& shape,
                                              std::size_t search_limit) const noexcept;
};

}  // namespace millpond::detail

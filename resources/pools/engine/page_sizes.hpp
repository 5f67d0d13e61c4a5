#pragma once

#include "placement/free_ranges.hpp"

#include <millpond/core/units.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>

namespace millpond::detail {

/// The sizes of the pages to make for a block. A page costs about the same to map whatever its
/// size, but each gap between blocks can waste one: so a page is a small share of the pool's limit.
struct page_sizes {
  /// `room` is what the pool may still add of `limit`.
  [[nodiscard]] static page_sizes choose(block_shape const& shape, std::size_t grain,
                                         std::size_t limit, std::size_t room) noexcept {
    constexpr std::size_t fewest_pages = 512;
    constexpr std::size_t largest_step = 32_MiB;  // copies are no faster on larger pages
    if (shape.zone == small_zone) return {grain, grain};
    std::size_t const step =
        std::max(grain, std::min(std::bit_floor(limit / fewest_pages), largest_step));
    return {step, std::max(step, std::bit_floor(std::min(shape.size / 2, room / fewest_pages)))};
  }

  std::size_t step;     ///< The pool grows by a multiple of this.
  std::size_t largest;  ///< More than `step` only for a large block, while room is plentiful.
};

}  // namespace millpond::detail

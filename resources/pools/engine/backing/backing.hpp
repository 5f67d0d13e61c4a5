#pragma once

#include "placement/free_ranges.hpp"
#include "pools/engine/central_heap.hpp"
#include "pools/engine/requester.hpp"

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

namespace millpond::detail {

class address_space;

enum class pressure : std::uint8_t {
  relaxed,  ///< Be quick, and disturb no one.
  shortage  ///< Do whatever it takes.
};

/// What a slow call is after.
struct demand {
  block_shape shape;
  /// If set, the range must begin where this block ends.
  range* follows = nullptr;
  /// If set, the range must start with this block's contents, by taking over its pages. On success
  /// the block is no more.
  range* carries = nullptr;
  /// The most that has been live, counting this. Set before `backing::supply`.
  std::size_t peak_live = 0;

  /// How much memory it needs that the caller does not have.
  [[nodiscard]] std::size_t new_bytes() const noexcept {
    return shape.size - (carries != nullptr ? carries->size : 0);
  }
};

/// How many ranges a search may look at.
[[nodiscard]] constexpr std::size_t search_limit_under(pressure level) noexcept {
  return level == pressure::relaxed ? 256 : std::numeric_limits<std::size_t>::max();
}

/// Where a pool's memory comes from.
class backing : non_copyable {
 public:
  /// Gives everything back. No work is pending on any of it.
  virtual ~backing() = default;

  /// Smaller blocks go in the small zone.
  [[nodiscard]] virtual std::size_t large_block_size() const noexcept = 0;
  /// What it holds is a multiple of this.
  [[nodiscard]] virtual std::size_t growth_step() const noexcept { return granule; }
  /// No less than the backing could still add.
  [[nodiscard]] virtual std::size_t headroom() const MILLPOND_HEAP_LOCKED = 0;
  [[nodiscard]] virtual bool can_shrink() const noexcept { return true; }
  /// Null unless it maps pages.
  [[nodiscard]] virtual address_space* space() noexcept { return nullptr; }
  /// Whether `supply` can serve a demand that `follows` or `carries`.
  [[nodiscard]] virtual bool can_move_pages() const noexcept { return false; }
  /// Whether only memory, and no other block, stands in the way of a demand that `follows`.
  [[nodiscard]] virtual bool can_extend(requester& /*call*/,
                                        demand const& /*wanted*/) MILLPOND_HEAP_LOCKED {
    return false;
  }

  /// A range that belongs to no one, made with new or moved memory; or null.
  [[nodiscard]] virtual range* supply(requester& call, demand const& wanted,
                                      pressure level) MILLPOND_HEAP_LOCKED = 0;
  /// Gives back what it can of the central ranges.
  virtual void release_idle(requester& call) MILLPOND_HEAP_LOCKED = 0;

  /// Whether other threads added or gave back memory while `supply` last failed in a shortage, so
  /// that another try might succeed.
  [[nodiscard]] virtual bool was_refusal_raced() const noexcept MILLPOND_HEAP_LOCKED {
    return false;
  }
  /// Why `supply` last failed, if the pool's figures do not tell.
  [[nodiscard]] virtual std::string last_refusal() const MILLPOND_HEAP_LOCKED { return {}; }
  /// Throws `std::logic_error` unless the regions are whole chains that hold the reserved bytes.
  virtual void validate() const MILLPOND_HEAP_LOCKED = 0;
};

/// Pages of the pool's device, mapped where they are needed and moved when they are idle elsewhere.
[[nodiscard]] std::unique_ptr<backing> make_page_backing(central_heap& heap);

/// Chunks from `upstream`, which outlives the backing: of `chunk_size` bytes, or with zero of a
/// size that grows with the pool. A larger block gets a larger chunk.
[[nodiscard]] std::unique_ptr<backing> make_chunk_backing(central_heap& heap, layer& upstream,
                                                          std::size_t chunk_size);

/// One region for good: `bytes` taken from `upstream` now, or at `memory` if there is no upstream.
[[nodiscard]] std::unique_ptr<backing> make_region_backing(central_heap& heap, layer* upstream,
                                                           void* memory, std::size_t bytes);

}  // namespace millpond::detail

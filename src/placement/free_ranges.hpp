#pragma once

#include "placement/range.hpp"
#include "placement/records.hpp"
#include "placement/size_bins.hpp"

#include <array>
#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Small and large blocks are kept in different regions, so that a small one pins no large space.
inline constexpr unsigned zone_count = 2;
inline constexpr unsigned small_zone = 0;
inline constexpr unsigned large_zone = 1;
[[nodiscard]] constexpr unsigned other_zone(unsigned zone) noexcept { return 1 - zone; }

/// What to place. `size` is a multiple of `granule`.
struct block_shape {
  std::size_t size;
  std::size_t alignment;
  unsigned zone;
};

/// One owner's free ranges, merged wherever two adjoin.
class free_ranges {
 public:
  /// The most records that `carve` takes.
  static constexpr std::size_t records_per_carve = 2;

  /// `tag` differs from that of every other set in the same regions.
  free_ranges(holder_tag tag, record_list& records) noexcept : tag_{tag}, records_{&records} {}

  [[nodiscard]] bool holds(range const& any) const noexcept { return any.holder == tag_; }
  [[nodiscard]] bool holds_before(range const& any) const noexcept {
    return any.holder_before == tag_;
  }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return zones_[small_zone].bytes() + zones_[large_zone].bytes();
  }
  [[nodiscard]] size_bins const& in_zone(unsigned zone) const noexcept { return zones_[zone]; }

  /// Returns the range that `freed` is now part of.
  range& add(range& freed) noexcept {
    size_bins& bins = zones_[freed.zone];
    range* merged = &freed;
    std::size_t const bytes = freed.size;
    std::size_t joined = 0;
    if (holds(*freed.after)) {
      bins.unlink(*freed.after);
      freed.after->holder = no_holder;
      records_->put(join_next(freed));
      ++joined;
    }
    if (holds_before(freed)) {
      merged = freed.before;
      bins.unlink(*merged);
      records_->put(join_next(*merged));
      ++joined;
    }
    merged->set_holder(tag_);
    bins.link(*merged);
    bins.tally(bytes, 1 - joined);
    return *merged;
  }
  void add_all(range_list& freed) noexcept;

  void remove(range& held) noexcept { cut_front(zones_[held.zone], held, held.size); }
  /// In these two, of one zone or of both.
  [[nodiscard]] range_list remove_all(std::optional<unsigned> zone = std::nullopt) noexcept;
  void take_all(free_ranges& other, std::optional<unsigned> zone = std::nullopt) noexcept;

  /// A close fit in constant time. It may miss one that is less than a bin larger than needed.
  [[nodiscard]] range* find_quickly(block_shape const& shape) const noexcept;
  /// As that, and on a miss looks at up to `search_limit` of the ranges that it passed over.
  [[nodiscard]] range* find(block_shape const& shape, std::size_t search_limit) const noexcept;

  // For the next two, at least `records_per_carve` records are at hand.

  /// Removes and returns `size` bytes at `begin` from a held range.
  [[nodiscard]] range& carve(range& held, address begin, std::size_t size) noexcept;
  /// Carves the block from what `find_quickly` gives; or null.
  [[nodiscard]] range* take(block_shape const& shape) noexcept {
    if (shape.alignment > granule) [[unlikely]] {
      return take_aligned(shape);
    }
    size_bins& bins = zones_[shape.zone];
    unsigned const bin = size_bins::bin_of(shape.size);
    range* found = bins.first_from(bin);
    if (found != nullptr && found->size < shape.size) [[unlikely]] {
      found = bins.first_from(bin + 1);
    }
    if (found != nullptr) cut_front(bins, *found, shape.size);
    return found;
  }

  [[nodiscard]] std::size_t largest() const noexcept;
  /// Throws `std::logic_error` on a missed merge, a wrong total or a broken list.
  void validate() const;

 private:
  [[nodiscard]] range* take_aligned(block_shape shape) noexcept;
  /// Removes the first `size` bytes of `held`, which then describes them.
  void cut_front(size_bins& bins, range& held, std::size_t size) noexcept {
    bins.unlink(held);
    held.holder = no_holder;
    if (size == held.size) {
      held.after->holder_before = no_holder;
      bins.tally(-size, -std::size_t{1});
    } else {
      range& rest = split(held, size, records_->take());
      rest.holder = tag_;
      bins.link(rest);
      bins.tally(-size, 0);
    }
  }

  holder_tag tag_;
  record_list* records_;
  std::array<size_bins, zone_count> zones_;
};

}  // namespace millpond::detail

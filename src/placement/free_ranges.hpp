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
    if (holds(*freed.after)) {
      bins.remove(*freed.after);
      freed.after->holder = no_holder;
      records_->put(join_next(freed));
    }
    if (holds_before(freed)) {
      merged = freed.before;
      bins.remove(*merged);
      records_->put(join_next(*merged));
    }
    merged->set_holder(tag_);
    bins.add(*merged);
    return *merged;
  }
  void add_all(range_list& freed) noexcept;

  void remove(range& held) noexcept {
    zones_[held.zone].remove(held);
    held.set_holder(no_holder);
  }
  /// In these two, of one zone or of both.
  [[nodiscard]] range_list remove_all(std::optional<unsigned> zone = std::nullopt) noexcept;
  void take_all(free_ranges& other, std::optional<unsigned> zone = std::nullopt) noexcept;

  /// A close fit in constant time. It may miss one that is less than a bin larger than needed.
  [[nodiscard]] range* find_quickly(block_shape const& shape) const noexcept {
    size_bins const& bins = zones_[shape.zone];
    range* const closest = bins.first_from(size_bins::bin_of(shape.size));
    if (closest == nullptr || closest->fits(shape.size, shape.alignment)) return closest;
    std::size_t const padding = align_down(shape.alignment - 1, granule);
    return bins.first_from(size_bins::bin_of(shape.size + padding) + 1);
  }
  /// As that, and on a miss looks at up to `search_limit` of the ranges that it passed over.
  [[nodiscard]] range* find(block_shape const& shape, std::size_t search_limit) const noexcept;

  /// Removes and returns `size` bytes at `begin` from a held range. The records have enough
  /// records.
  [[nodiscard]] range& carve(range& held, address begin, std::size_t size) noexcept {
    range* block = &held;
    remove(held);
    if (begin != held.begin) [[unlikely]] {
      block = &split(held, begin - held.begin, records_->take());
      put_back(held);
    }
    if (size != block->size) put_back(split(*block, size, records_->take()));
    return *block;
  }

  [[nodiscard]] std::size_t largest() const noexcept;
  /// Throws `std::logic_error` on a missed merge, a wrong total or a broken list.
  void validate() const;

 private:
  /// For part of a held range: it has no held neighbour.
  void put_back(range& part) noexcept {
    part.set_holder(tag_);
    zones_[part.zone].add(part);
  }

  holder_tag tag_;
  record_list* records_;
  std::array<size_bins, zone_count> zones_;
};

}  // namespace millpond::detail

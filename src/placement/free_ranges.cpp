#include "placement/free_ranges.hpp"

#include "placement/invariant.hpp"

#include <algorithm>

namespace millpond::detail {

void free_ranges::add_all(range_list& freed) noexcept {
  while (range* const each = freed.pop()) add(*each);
}

range_list free_ranges::remove_all(std::optional<unsigned> zone) noexcept {
  range_list removed;
  for (unsigned each = 0; each < zone_count; ++each) {
    if (each != zone.value_or(each)) continue;
    zones_[each].remove_all([&](range& held) {
      held.set_holder(no_holder);
      removed.push(held);
    });
  }
  return removed;
}

void free_ranges::take_all(free_ranges& other, std::optional<unsigned> zone) noexcept {
  range_list moved = other.remove_all(zone);
  add_all(moved);
}

range* free_ranges::find_quickly(block_shape const& shape) const noexcept {
  size_bins const& bins = zones_[shape.zone];
  range* const closest = bins.first_from(size_bins::bin_of(shape.size));
  if (closest == nullptr || closest->fits(shape.size, shape.alignment)) return closest;
  std::size_t const padding = align_down(shape.alignment - 1, granule);
  return bins.first_from(size_bins::bin_of(shape.size + padding) + 1);
}

range& free_ranges::carve(range& held, address begin, std::size_t size) noexcept {
  size_bins& bins = zones_[held.zone];
  if (begin == held.begin) {
    cut_front(bins, held, size);
    return held;
  }
  cut_front(bins, held, begin - held.begin);
  range& block = *held.after;
  cut_front(bins, block, size);
  add(held);
  return block;
}

range* free_ranges::take_aligned(block_shape shape) noexcept {
  range* const found = find_quickly(shape);
  if (found == nullptr) return nullptr;
  return &carve(*found, align_up(found->begin, shape.alignment), shape.size);
}

range* free_ranges::find(block_shape const& shape, std::size_t search_limit) const noexcept {
  if (range* const quick = find_quickly(shape)) return quick;
  size_bins const& bins = zones_[shape.zone];
  range* each = bins.first_from(size_bins::bin_of(shape.size));
  for (; each != nullptr && search_limit > 0; --search_limit) {
    if (each->fits(shape.size, shape.alignment)) return each;
    each = bins.next_after(*each);
  }
  return nullptr;
}

std::size_t free_ranges::largest() const noexcept {
  std::size_t result = 0;
  for (size_bins const& bins : zones_) {
    bins.visit_largest_first([&](range const& each) {
      result = std::max(result, each.size);
      return each.next != nullptr;
    });
  }
  return result;
}

void free_ranges::validate() const {
  for (unsigned zone = 0; zone < zone_count; ++zone) {
    size_bins const& bins = zones_[zone];
    std::size_t bytes = 0;
    std::size_t count = 0;
    bins.validate();
    bins.visit_largest_first([&](range const& each) {
      require(holds(each) && each.zone == zone, "a free range names its holder and zone");
      require(!holds(*each.after), "free neighbours are merged");
      bytes += each.size;
      ++count;
      return true;
    });
    require(bytes == bins.bytes() && count == bins.count(), "the totals of free ranges are right");
  }
}

}  // namespace millpond::detail

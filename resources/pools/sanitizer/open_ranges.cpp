#include "pools/sanitizer/open_ranges.hpp"

#include <algorithm>

namespace millpond::detail {

void open_ranges::add_chunk(address begin, std::size_t bytes) {
  std::scoped_lock const lock{mutex_};
  memory_checker::heap_handle& heap = chunks_[begin];
  heap = checker_.add_heap(device_, begin, bytes);
}

void open_ranges::remove_chunk(address begin, std::size_t bytes) {
  std::scoped_lock const lock{mutex_};
  remove_overlapping({begin, begin + bytes});
  if (auto const chunk = chunks_.extract(begin)) checker_.remove_heap(device_, chunk.mapped());
}

void open_ranges::open(address begin, std::size_t bytes) {
  std::scoped_lock const lock{mutex_};
  add(remove_overlapping({begin, begin + bytes}));
}

void open_ranges::close(address begin, std::size_t bytes) {
  std::scoped_lock const lock{mutex_};
  byte_range const removed = remove_overlapping({begin, begin + bytes});
  add({removed.begin, begin});
  add({begin + bytes, removed.end});
}

byte_range open_ranges::remove_overlapping(byte_range range) {
  auto region = regions_.lower_bound(range.begin);
  if (region != regions_.begin() && std::prev(region)->second > range.begin) --region;
  byte_range whole = range;
  while (region != regions_.end() && region->first < range.end) {
    whole = {std::min(whole.begin, region->first), std::max(whole.end, region->second)};
    checker_.remove_region(device_, region->first);
    region = regions_.erase(region);
  }
  return whole;
}

void open_ranges::add(byte_range region) {
  if (region.begin == region.end) return;
  regions_.emplace(region.begin, region.end);
  checker_.add_region(device_, std::prev(chunks_.upper_bound(region.begin))->second, region.begin,
                      region.end - region.begin);
}

}  // namespace millpond::detail

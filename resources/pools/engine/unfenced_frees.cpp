#include "pools/engine/unfenced_frees.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

namespace millpond::detail {

void unfenced_frees::cover_everything() noexcept {
  freed_[0] = {0, std::numeric_limits<address>::max()};
  count_ = 1;
}

void unfenced_frees::separate(range_list& ranges, range_list& fenced,
                              record_list& records) noexcept {
  sort_and_merge();
  std::span const unfenced{freed_.data(), count_};
  range_list all = std::exchange(ranges, {});
  while (range* rest = all.pop()) {
    auto const move_up_to = [&](address end, range_list& to) {
      range& part = *rest;
      rest = end < part.end() ? &split(part, end - part.begin, records.take()) : nullptr;
      to.push(part);
    };
    auto next = std::ranges::upper_bound(unfenced, rest->begin, {}, &byte_range::end);
    while (rest != nullptr) {
      if (next == unfenced.end()) {
        move_up_to(rest->end(), fenced);
      } else if (rest->begin < next->begin) {
        move_up_to(next->begin, fenced);
      } else {
        move_up_to((next++)->end, ranges);
      }
    }
  }
}

void unfenced_frees::sort_and_merge() noexcept {
  std::span const all{freed_.data(), std::exchange(count_, 0)};
  std::ranges::sort(all, {}, &byte_range::begin);
  for (byte_range const each : all) {
    if (count_ != 0 && each.begin <= freed_[count_ - 1].end) {
      freed_[count_ - 1].end = std::max(freed_[count_ - 1].end, each.end);
    } else {
      freed_[count_++] = each;
    }
  }
}

}  // namespace millpond::detail

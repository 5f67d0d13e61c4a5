#include "placement/site.hpp"

#include <algorithm>
#include <tuple>

namespace millpond::detail {

std::optional<site> site_finder::at(range& from, address begin, std::size_t size) const noexcept {
  address const end = begin + size;
  site found{nullptr, begin, 0};
  for (range* each = &from;; each = each->after) {
    bool const is_hole = holes.ranges != nullptr && holes.ranges->holds(*each);
    if (!is_hole && !own.holds(*each) && !common.holds(*each)) return std::nullopt;
    if (each->end() <= begin) continue;
    if (found.first == nullptr) found.first = each;
    if (is_hole) found.missing += holes.part_for(*each, begin, end).size();
    if (each->end() >= end) return found;
  }
}

std::optional<site> site_finder::best(block_shape const& shape,
                                      std::size_t patience) const noexcept {
  std::optional<site> result;
  std::size_t tried = 0;
  // A run worth finding has a hole in it or, with no holes, a common range.
  free_ranges const& seeds = holes.ranges != nullptr ? *holes.ranges : common;
  seeds.in_zone(shape.zone).visit_largest_first([&](range& seed) {
    range* start = &seed;
    while (own.holds_before(*start) || common.holds_before(*start)) start = start->before;
    auto const found = at(*start, align_up(start->begin, shape.alignment), shape.size);
    if (found && (!result || std::tie(found->missing, found->begin) <
                                 std::tie(result->missing, result->begin))) {
      result = found;
    }
    return ++tried < patience;
  });
  return result;
}

}  // namespace millpond::detail

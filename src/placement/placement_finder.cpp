#include "placement/placement_finder.hpp"

#include <tuple>

namespace millpond::detail {

std::optional<placement> placement_finder::at(range& from, address begin,
                                              std::size_t size) const noexcept {
  address const end = begin + size;
  placement found{nullptr, begin, 0};
  for (range* each = &from;; each = each->after) {
    bool const is_hole = holes.ranges != nullptr && holes.ranges->holds(*each);
    if (!is_hole && !own.holds(*each) && !central.holds(*each)) return std::nullopt;
    if (each->end() <= begin) continue;
    if (found.first == nullptr) found.first = each;
    if (is_hole) found.missing += holes.part_for(*each, begin, end).size();
    if (each->end() >= end) return found;
  }
}

std::optional<placement> placement_finder::best(block_shape const& shape,
                                                std::size_t search_limit) const noexcept {
  std::optional<placement> result;
  std::size_t tried = 0;
  // A run worth finding has a hole in it or, with no holes, a central range.
  free_ranges const& seeds = holes.ranges != nullptr ? *holes.ranges : central;
  seeds.in_zone(shape.zone).visit_largest_first([&](range& seed) {
    range* start = &seed;
    while (own.holds_before(*start) || central.holds_before(*start)) start = start->before;
    auto const found = at(*start, align_up(start->begin, shape.alignment), shape.size);
    if (found && (!result || std::tie(found->missing, found->begin) <
                                 std::tie(result->missing, result->begin))) {
      result = found;
    }
    return ++tried < search_limit;
  });
  return result;
}

}  // namespace millpond::detail

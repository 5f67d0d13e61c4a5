#include "pools/engine/backing/page_placement.hpp"

#include "pools/engine/policy.hpp"

#include <algorithm>

namespace millpond::detail {
namespace {

/// Threads whose small ranges adjoin share cache lines at each boundary. And the free ranges of a
/// stream that keeps its frees merge only if no other's lie between. So with several streams, each
/// one's fresh pages go after its last ones, or else into the middle of the largest hole.
void keep_streams_apart(requester const& call, address_space& space, placement_finder const& finder,
                        demand const& wanted, placement& chosen) MILLPOND_HEAP_LOCKED {
  block_shape const& shape = wanted.shape;
  address& growth_point = call.cache()->past().growth_points[shape.zone];
  if (call.heap().counts().has_several_streams && wanted.carries == nullptr &&
      space.holes().holds(*chosen.first)) {
    range* hole = nullptr;
    std::size_t search_limit = search_limit_under(pressure::relaxed);
    space.holes().in_zone(shape.zone).visit_largest_first([&](range& each) {
      if (hole == nullptr || each.begin == growth_point) hole = &each;
      return each.begin != growth_point && --search_limit != 0;
    });
    address const start = hole->begin + (hole->begin == growth_point ? 0 : hole->size / 2);
    std::optional<placement> const apart =
        finder.at(*hole, align_up(start, std::max(shape.alignment, space.grain())), shape.size);
    if (apart && apart->missing <= chosen.missing) chosen = *apart;
  }
  address const end = chosen.begin + shape.size;
  range const* last = chosen.first;
  while (last->end() < end) last = last->after;
  if (!finder.holes.ranges->holds(*last)) return;
  // A hole that moved pages have left is not where the stream grows.
  address const mapped_end = finder.holes.part_for(*last, chosen.begin, end).end;
  if (space.holes().holds(*chosen.first) || last->begin == growth_point) growth_point = mapped_end;
}

/// Two blocks that met on a page would each keep it when the other had gone.
void start_on_next_page(address_space const& space, placement_finder const& finder,
                        block_shape const& shape, placement& chosen) {
  if (finder.holes.ranges->holds(*chosen.first)) return;
  byte_range const page = space.page_at(chosen.begin);
  bool const is_cheap = page.size() <= shared_page || page.end - chosen.begin < space.grain();
  if (page.begin >= chosen.first->begin || !is_cheap) return;
  chosen =
      finder.at(*chosen.first, align_up(page.end, shape.alignment), shape.size).value_or(chosen);
}

}  // namespace

std::optional<placement> find_page_placement(requester& call, address_space& space,
                                             demand const& wanted, std::size_t search_limit,
                                             bool keeps_blocks_apart) {
  block_shape shape = wanted.shape;
  placement_finder const finder{call.own(), call.heap().free_list(), space.holes_in_grains()};
  if (wanted.follows != nullptr) {
    return finder.at(*wanted.follows->after, wanted.follows->end(), shape.size);
  }
  // A carried block keeps its place within a grain, and goes where there is nothing but a hole.
  std::size_t const offset = wanted.carries != nullptr ? wanted.carries->begin % space.grain() : 0;
  auto const search = [&]() -> std::optional<placement> {
    if (wanted.carries == nullptr) return finder.best(shape, search_limit);
    range* const hole = space.holes().find(shape, search_limit_under(pressure::shortage));
    if (hole == nullptr) return std::nullopt;
    return finder.at(*hole, align_up(hole->begin, shape.alignment) + offset, wanted.shape.size);
  };
  shape.size += offset;
  std::optional<placement> found = search();
  if (!found && space.add_region(shape)) found = search();
  if (found && keeps_blocks_apart) start_on_next_page(space, finder, wanted.shape, *found);
  if (found && call.cache() != nullptr && (shape.zone == small_zone || call.keeps_frees())) {
    keep_streams_apart(call, space, finder, wanted, *found);
  }
  return found;
}

}  // namespace millpond::detail

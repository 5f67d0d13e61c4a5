#include "pools/engine/backing/page_site.hpp"

#include <algorithm>

namespace millpond::detail {
namespace {

/// Threads whose ranges adjoin share cache lines at each boundary. So with several streams, each
/// one's fresh small pages go after its last ones, or else into the middle of the largest hole.
void keep_lanes_apart(slow_call const& call, address_space& space, site_finder const& finder,
                      demand const& wanted, site& chosen) {
  lane& taker = *call.own_lane();
  block_shape const& shape = wanted.shape;
  if (call.pool().lanes.serves_several_streams() && wanted.carries == nullptr &&
      space.holes().holds(*chosen.first)) {
    range* hole = nullptr;
    std::size_t patience = patience_under(pressure::relaxed);
    space.holes().in_zone(small_zone).visit_largest_first([&](range& each) {
      if (hole == nullptr || each.begin == taker.growth_point) hole = &each;
      return each.begin != taker.growth_point && --patience != 0;
    });
    address const start = hole->begin + (hole->begin == taker.growth_point ? 0 : hole->size / 2);
    std::optional<site> const apart =
        finder.at(*hole, align_up(start, std::max(shape.alignment, space.grain())), shape.size);
    if (apart && apart->missing <= chosen.missing) chosen = *apart;
  }
  taker.growth_point = align_up(chosen.begin + shape.size, space.grain());
}

}  // namespace

std::optional<site> find_page_site(slow_call& call, address_space& space, demand const& wanted,
                                   std::size_t step, pressure level) {
  block_shape shape = wanted.shape;
  site_finder const finder{call.own(), call.pool().common, space.holes_by(step)};
  if (wanted.follows != nullptr) {
    return finder.at(*wanted.follows->after, wanted.follows->end(), shape.size);
  }
  // A carried block keeps its place within a grain, and goes where there is nothing but a hole.
  std::size_t const offset = wanted.carries != nullptr ? wanted.carries->begin % space.grain() : 0;
  auto const search = [&]() -> std::optional<site> {
    if (wanted.carries == nullptr) return finder.best(shape, patience_under(level));
    range* const hole = space.holes().find(shape, patience_under(pressure::shortage));
    if (hole == nullptr) return std::nullopt;
    return finder.at(*hole, align_up(hole->begin, shape.alignment) + offset, wanted.shape.size);
  };
  shape.size += offset;
  std::optional<site> found = search();
  if (!found && space.add_region(shape)) found = search();
  if (found && shape.zone == small_zone && call.own_lane() != nullptr) {
    keep_lanes_apart(call, space, finder, wanted, *found);
  }
  return found;
}

}  // namespace millpond::detail

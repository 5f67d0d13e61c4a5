#include "pools/engine/graph_branches.hpp"

#include <utility>

namespace millpond::detail {

graph_branches::branch& graph_branches::enter(capture const& graph, timeline const& stream,
                                              holder_tag& next_tag, spare_records& records) {
  for (branch& each : branches_) {
    if (each.graph.id == graph.id && each.stream == stream.id() &&
        each.handle == stream.stream().handle) {
      if (each.freed.bytes() != 0) each.last_free.wait_on(stream.stream());
      return each;
    }
  }
  return branches_.emplace_front(graph, stream, next_tag++, records);
}

free_ranges& graph_branches::of(capture const& graph, timeline const& stream, holder_tag& next_tag,
                                spare_records& records) {
  return enter(graph, stream, next_tag, records).freed;
}

void graph_branches::add(range& freed, capture const& graph, timeline const& stream,
                         holder_tag& next_tag, spare_records& records) {
  branch& own = enter(graph, stream, next_tag, records);
  if (stream.id() == 0) own.last_free = fence::after(stream.stream());
  own.freed.add(freed);
}

bool graph_branches::take_for_group(capture const& taker, free_ranges& to) noexcept {
  std::size_t const before = to.bytes();
  for (branch& each : branches_) {
    if (each.graph.hold == taker.hold && each.graph.id < taker.id) to.take_all(each.freed);
  }
  return to.bytes() != before;
}

void graph_branches::collect(free_ranges& common) noexcept {
  std::uint64_t const releases = graph_hold::releases();
  if (std::exchange(releases_seen_, releases) == releases) return;
  branches_.remove_if([&](branch& each) {
    if (!each.graph.hold->is_released()) return false;
    common.take_all(each.freed);
    return true;
  });
}

std::size_t graph_branches::bytes() const noexcept {
  std::size_t total = 0;
  for (branch const& each : branches_) total += each.freed.bytes();
  return total;
}

graph_hold_ptr graph_branches::any_graph() const noexcept {
  for (branch const& each : branches_) {
    if (each.freed.bytes() != 0 && !each.graph.hold->is_released()) return each.graph.hold;
  }
  return nullptr;
}

void graph_branches::validate() const {
  for (branch const& each : branches_) each.freed.validate();
}

}  // namespace millpond::detail

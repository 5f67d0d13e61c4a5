#include "upstream/block_users.hpp"

#include "ordering/captures.hpp"
#include "ordering/identity.hpp"

#include <algorithm>

namespace millpond::detail {
namespace {

template <class Item>
void add_once(std::vector<Item>& items, Item const& added) {
  if (std::ranges::find(items, added) == items.end()) items.push_back(added);
}

}  // namespace

device_stream locate_for_caller(stream_ref stream) {
  return locate(stream, active_driver().current_device());
}

bool block_users::add_graph_of(device_stream stream) {
  if (!stream_ref{stream.handle}.is_default() && !active_driver().may_be_capturing(stream.handle))
    return false;
  std::optional<capture> const found = observe_capture(stream);
  if (found) add_once(graphs, found->hold);
  return found.has_value();
}

void block_users::add(stream_ref stream, int device) {
  if (stream.is_none()) return;
  device_stream const located = locate(stream, device);
  if (add_graph_of(located)) return;
  if (stream.known() != nullptr) {
    add_once(streams, stream_state::of(*stream.known()).watch());
  } else if (stream.is_legacy()) {
    add_once(legacy_streams, located.device);
  } else {
    fences.push_back(fence::after(located));
  }
}

void block_users::add(block_users const& others) {
  for (auto const& graph : others.graphs) add_once(graphs, graph);
  for (auto const& stream : others.streams) add_once(streams, stream);
  for (int const device : others.legacy_streams) add_once(legacy_streams, device);
  // Work ends roughly in order, so this keeps a long-lived block's list short at little cost.
  fences.erase(fences.begin(), std::ranges::find_if_not(fences, &fence::has_passed));
  fences.insert(fences.end(), others.fences.begin(), others.fences.end());
}

void block_users::fence_streams() {
  for (auto const& stream : streams) {
    std::optional<fence> const after = stream->fence_now();
    if (after) fences.push_back(*after);
    if (!after) mark_unfenced(stream->device);
  }
  streams.clear();
  for (int const device : legacy_streams) {
    device_stream const legacy{device, stream_ref::legacy()};
    bool const is_usable = active_driver().capture_of(legacy).status == capture_status::none;
    if (is_usable) fences.push_back(fence::after(legacy));
    if (!is_usable) mark_unfenced(device);
  }
  legacy_streams.clear();
}

graph_hold_ptr block_users::live_graph() const {
  auto const found = std::ranges::find_if_not(graphs, &graph_hold::is_released);
  return found == graphs.end() ? nullptr : *found;
}

}  // namespace millpond::detail

#include "ordering/captures.hpp"
#include "upstream/block_keeper.hpp"

#include <bit>

namespace millpond::detail {
namespace {

graph_hold_ptr capture_on_any(std::uint64_t devices) {
  for (; devices != 0; devices &= devices - 1) {
    if (graph_hold_ptr hold = capture_in_progress(std::countr_zero(devices))) return hold;
  }
  return nullptr;
}

void wait_for_devices(std::uint64_t devices) {
  for (; devices != 0; devices &= devices - 1) {
    fence::after_device(std::countr_zero(devices)).wait_on_host();
  }
}

}  // namespace

void block_keeper::release_parked(bool may_fence_devices) {
  graph_hold_ptr awaited;  // with no owner, nothing else would try again
  {
    std::scoped_lock const lock{parked_mutex_};
    std::uint64_t fenced_devices = 0;
    for (auto next = parked_.begin(); next != parked_.end();) {
      auto const parked = next++;
      std::uint64_t const unfenced = parked->second.unfenced_devices & ~fenced_devices;
      graph_hold_ptr obstacle = parked->second.users.live_graph();
      if (!obstacle && unfenced != 0) {
        if (!may_fence_devices && !is_abandoned_) continue;
        obstacle = capture_on_any(unfenced);
        if (!obstacle) {
          wait_for_devices(unfenced);
          fenced_devices |= unfenced;
        }
      }
      if (!obstacle) {
        release(parked->second);
        parked_.erase(parked);
      } else if (is_abandoned_) {
        awaited = obstacle;
      }
    }
  }
  if (awaited) release_parked_after(*awaited);
}

void block_keeper::release_parked_after(graph_hold& graph) {
  if (!graph.when_released([self = shared_from_this()] { self->release_parked(false); })) {
    release_parked(false);
  }
}

}  // namespace millpond::detail

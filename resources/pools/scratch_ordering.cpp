#include "pools/scratch_ordering.hpp"

#include "ordering/identity.hpp"

#include <algorithm>

namespace millpond::detail {
namespace {

/// Returns whether all the work now has one.
bool fence_all(claims& behind) {
  for (prior_work& each : behind.work) each.try_fence(true);
  return !behind.lacks_fence();
}

void merge(claims& all, claims const& more) {
  for (graph_hold_ptr const& graph : more.graphs) all.add(graph);
  all.work.insert(all.work.end(), more.work.begin(), more.work.end());
}

}  // namespace

void scratch_ordering::hold(address block, stream_ref stream, stream_id id, timeline const& own) {
  auto const uses = uses_.find(block);
  claims behind = uses != uses_.end() ? uses->second : claims{};
  if (!stream.is_none() && id != own.id()) {
    device_stream const located = locate(stream, own.stream().device);
    if (active_driver().capture_of(located).status == capture_status::invalidated) {
      behind.add(prior_work{{stream, 0, located.device}, std::nullopt});
    } else {
      behind.add(examined_stream{stream, id, own.stream().device});
    }
  }
  auto const is_own = [&](prior_work const& each) {
    stream_id const source = each.source.id();
    return source == own.id() ||
           (source == 0 && each.source.stream().handle == own.stream().handle);
  };
  behind.work.erase(std::remove_if(behind.work.begin(), behind.work.end(), is_own),
                    behind.work.end());
  held_.emplace_back(block, std::move(behind));
  uses_.erase(block);
}

std::vector<address> scratch_ordering::take_reusable() {
  std::vector<address> reusable;
  reusable.reserve(held_.size());
  // Sorted first, so that a failure leaves every block held.
  auto const over = std::partition(held_.begin(), held_.end(), [](auto& each) {
    return each.second.live_graph() || !fence_all(each.second);
  });
  for (auto each = over; each != held_.end(); ++each) {
    awaited_.insert(awaited_.end(), each->second.work.begin(), each->second.work.end());
    reusable.push_back(each->first);
  }
  held_.erase(over, held_.end());
  return reusable;
}

claims scratch_ordering::outstanding(bool all) const {
  claims behind{.work = {awaited_.begin(), awaited_.end()}};
  if (!all) return behind;
  for (auto const& each : uses_) merge(behind, each.second);
  for (auto const& each : held_) merge(behind, each.second);
  return behind;
}

void when_over(claims behind, int device, std::function<void()> const& action) {
  for (;;) {
    graph_hold_ptr graph = behind.live_graph();
    if (!graph && !fence_all(behind)) graph = capture_in_progress(device);
    if (!graph) break;
    if (graph->when_released([=] { when_over(behind, device, action); })) return;
  }
  if (behind.lacks_fence()) fence::after_device(device).wait_on_host();
  for (prior_work const& each : behind.work) {
    if (each.end) each.end->wait_on_host();
  }
  action();
}

}  // namespace millpond::detail

#include "pools/scratch_ordering.hpp"

#include "core/cuda_shutdown.hpp"
#include "ordering/identity.hpp"
#include "ordering/possible_devices.hpp"

#include <millpond/core/attempt.hpp>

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
  all.has_unknown_work = all.has_unknown_work || more.has_unknown_work;
}

std::vector<int> unfenced_devices(claims const& behind, device_set unknown_work) {
  device_set lacking = behind.has_unknown_work ? unknown_work : device_set{};
  for (prior_work const& each : behind.work) {
    if (!each.end) lacking.set(each.source.stream().device);
  }
  std::vector<int> devices;
  for (int device = 0; device < active_driver().device_count(); ++device) {
    if (lacking[device]) devices.push_back(device);
  }
  return devices;
}

void erase_work(claims& behind, auto is_unwanted) noexcept {
  behind.work.erase(std::remove_if(behind.work.begin(), behind.work.end(), is_unwanted),
                    behind.work.end());
}

void fence_devices(claims& behind, std::vector<int> const& devices) {
  for (int const device : devices) behind.work.push_back({{}, fence::after_device(device)});
  erase_work(behind, [](prior_work const& each) { return !each.end; });
  behind.has_unknown_work = false;
}

}  // namespace

bool scratch_ordering::hold(address block, stream_ref stream, stream_id id,
                            timeline const& own) noexcept {
  auto uses = uses_.extract(block);
  claims& behind = held_.emplace_back(block, uses ? std::move(uses.mapped()) : claims{}).second;
  auto const follow = [&] { behind.add(examined_stream{stream, id, device_}); };
  if (!stream.is_none() && id != own.id() && !attempt({.retry = true}, follow)) {
    behind.has_unknown_work = true;
    unknown_work_ |= possible_devices(stream, device_);
  }
  erase_work(behind, [&](prior_work const& each) {
    device_stream const source = each.source.stream();
    return each.source.id() == own.id() ||
           (each.source.id() == 0 && source.handle == own.stream().handle &&
            source.device == own.stream().device);
  });
  return !behind.has_unknown_work;
}

void scratch_ordering::cover_unfenced() {
  for (auto& [block, behind] : held_) {
    if (behind.live_graph() || fence_all(behind)) continue;
    std::vector<int> const devices = unfenced_devices(behind, unknown_work_);
    if (std::ranges::none_of(devices, is_capture_known)) fence_devices(behind, devices);
  }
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

void when_over(claims behind, device_set unknown_work, std::function<void()> const& action) {
  bool is_put_off = false;
  unless_cuda_has_shut_down([&] {
    while (behind.live_graph() || !fence_all(behind)) {
      std::vector<int> const devices = unfenced_devices(behind, unknown_work);
      graph_hold_ptr graph = behind.live_graph();
      for (int const device : devices) {
        if (!graph) graph = capture_in_progress(device);
      }
      if (!graph) {
        fence_devices(behind, devices);
      } else if (graph->when_released([=] { when_over(behind, unknown_work, action); })) {
        is_put_off = true;
        return;
      }
    }
    for (prior_work const& each : behind.work) {
      if (each.end) each.end->wait_on_host();
    }
  });
  if (!is_put_off) action();
}

}  // namespace millpond::detail

#include "pools/engine/sharing.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

/// Credit is in ranges moved. The fence and the locks cost as much as this many.
constexpr std::size_t price_of_a_drain = 8;
constexpr std::size_t frees_per_credit = 32;
/// Ranges are worth taking at any rate when each is this share of the pool, on average.
constexpr std::size_t worthwhile_divisor = 256;
constexpr std::size_t smallest_worthwhile_range = 1_MiB;

bool is_capture_known(pool_state const& pool) {
  if (capture_in_progress()) return true;
  for (std::size_t device = 0; device < pool.devices_seen.size(); ++device) {
    device_stream const legacy{static_cast<int>(device), stream_ref::legacy().get()};
    if (pool.devices_seen[device] &&
        active_driver().capture_of(legacy).status != capture_status::none) {
      return true;
    }
  }
  return std::ranges::any_of(
      pool.lanes.all(), [](auto const& each) { return each->stream().is_known_to_be_capturing(); });
}

}  // namespace

bool sharing_budget::drain_worthwhile_lanes(slow_call& call, std::size_t wanted) {
  pool_state& pool = call.pool();
  std::size_t const earned = pool.sum(&lane::frees) / frees_per_credit;
  credit_ = std::min(most_credit, credit_ + earned - std::exchange(earned_by_calls_, earned));
  std::size_t const worthwhile_range =
      std::max(smallest_worthwhile_range, pool.reserved / worthwhile_divisor);

  bool drained = false;
  for (auto const& each : pool.lanes.all()) {
    std::size_t const idle = each->idle.bytes();
    if (each.get() == call.own_lane() || idle == 0) continue;
    std::size_t const price = each->idle.count() + price_of_a_drain;
    if (idle / price < worthwhile_range && !each->stream().has_ended({})) {
      if (price > credit_ || idle < wanted) continue;
      credit_ -= price;
    }
    if (!std::exchange(drained, true)) {
      all_lanes_lock const all{pool.lanes, call.own_lane()};
      pool.add_up_peaks();
    }
    std::scoped_lock const lock{each->lock};
    pool.drain(*each, false);
  }
  return drained;
}

void drain_all_lanes(slow_call& call, lane const* spared, bool everything) {
  pool_state& pool = call.pool();
  all_lanes_lock const all{pool.lanes, call.own_lane()};
  pool.add_up_peaks();
  for (auto const& each : pool.lanes.all()) {
    if (each.get() != spared) pool.drain(*each, everything);
  }
}

void settle_backlog(slow_call& call, bool hold_locks) {
  call.pool().collect(true);
  std::vector<fence> const pending = call.pool().waiting.fences();
  if (pending.empty()) return;
  auto const wait = [&] {
    for (fence const& each : pending) each.wait_on_host();
  };
  hold_locks ? wait() : call.unlocked(wait);
  call.pool().collect(true);
}

std::size_t unfenced_bytes(slow_call const& call) noexcept {
  std::size_t total = call.pool().waiting.bytes().unfenced;
  for (auto const& each : call.pool().lanes.all()) {
    if (each->stream().is_raw()) total += each->idle.bytes();
  }
  return total;
}

bool fence_whole_device(slow_call& call) {
  pool_state& pool = call.pool();
  if (is_capture_known(pool)) return false;
  drain_all_lanes(call, nullptr, true);
  pool.waiting.cover_unfenced(pool.fence_devices());
  return true;
}

}  // namespace millpond::detail

#include "pools/engine/sharing.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

constexpr std::size_t frees_per_drain = 256;
/// A drain's fence and locks cost as much as moving this many ranges.
constexpr std::size_t ranges_per_fence = 8;
/// Ranges are worth taking at any rate when they average this share of the pool, and this size.
constexpr std::size_t worthwhile_divisor = 256;
constexpr std::size_t smallest_worthwhile_range = 4_MiB;
/// A stream's own ups and downs leave it less idle than this many times what it has live.
constexpr std::size_t surplus_factor = 4;
/// A stream that frees what others allocate will not ask for it back, so this much is always taken.
constexpr std::size_t consumer_hoard = 16_MiB;

}  // namespace

bool sharing_budget::is_worthwhile(lane const& source, unsigned zone,
                                   std::size_t reserved) noexcept {
  size_bins const& idle = source.idle.in_zone(zone);
  std::size_t const bytes = idle.bytes();
  if (bytes == 0) return false;
  if (source.stream().has_ended({}) ||
      bytes / (idle.count() + ranges_per_fence) >=
          std::max(smallest_worthwhile_range, reserved / worthwhile_divisor)) {
    return true;
  }
  bool const has_surplus = bytes > source.live_bytes * surplus_factor;
  if (source.frees_for_others()) {
    if (has_surplus && bytes >= consumer_hoard) return true;
    if (bytes <= source.live_bytes) return false;
  } else if (!has_surplus) {
    return false;
  }
  if (credit_ == 0) return false;
  --credit_;
  return true;
}

bool sharing_budget::drain_worthwhile_lanes(slow_call& call, unsigned zone) {
  pool_state& pool = call.pool();
  std::size_t const earned = pool.sum(&lane::frees) / frees_per_drain;
  credit_ = std::min(most_credit, credit_ + earned - std::exchange(earned_by_calls_, earned));

  bool drained = false;
  for (auto const& each : pool.lanes.all()) {
    if (each.get() == call.own_lane() || !is_worthwhile(*each, zone, pool.reserved)) continue;
    if (!std::exchange(drained, true)) {
      all_lanes_lock const all{pool.lanes, call.own_lane()};
      pool.add_up_peaks();
    }
    std::scoped_lock const lock{each->lock};
    pool.drain(*each, zone);
  }
  return drained;
}

void drain_all_lanes(slow_call& call, lane const* spared) {
  pool_state& pool = call.pool();
  all_lanes_lock const all{pool.lanes, call.own_lane()};
  pool.add_up_peaks();
  for (auto const& each : pool.lanes.all()) {
    if (each.get() != spared) pool.drain(*each);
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
  if (pool.capturing_device()) return false;
  {
    all_lanes_lock const all{pool.lanes, call.own_lane()};
    for (auto const& each : pool.lanes.all()) pool.drain_unfenced_too(*each);
  }
  pool.waiting.cover_unfenced(pool.fence_devices());
  return true;
}

}  // namespace millpond::detail

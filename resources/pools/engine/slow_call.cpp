#include "pools/engine/slow_call.hpp"

namespace millpond::detail {
namespace {

constexpr std::size_t few_records = 8;
constexpr std::size_t records_per_lane = pool_state::records_per_lane;

/// Splits take records and merges give them back, so they pile up in a lane that mostly frees.
/// They are used again before any more are made.
void reclaim_surplus_records(pool_state& pool, lane const* locked) noexcept {
  for (auto const& each : pool.lanes.all()) {
    if (each.get() == locked || each->spares.count() < 2 * records_per_lane) continue;
    std::scoped_lock const lock{each->lock};
    while (each->spares.count() > records_per_lane) pool.records.put(each->spares.take());
  }
}

}  // namespace

slow_call::slow_call(pool_state& pool, stream_ref stream, stream_id id)
    : pool_{&pool}, lock_{pool.mutex}, lane_{&pool.lane_for(stream, id)}, own_{&lane_->idle} {
  lane_->lock.lock();
}

slow_call::slow_call(pool_state& pool, capture const& graph, timeline const& stream)
    : pool_{&pool},
      lock_{pool.mutex},
      graph_{&graph},
      own_{&pool.branches.of(graph, stream, pool.next_tag, pool.records)} {}

std::optional<device_stream> slow_call::waitable_stream() const {
  if (lane_ == nullptr || !lane_->stream().has_stream()) return std::nullopt;
  device_stream const stream = lane_->stream().stream();
  if (active_driver().capture_of(stream).status != capture_status::none) return std::nullopt;
  return stream;
}

void slow_call::restock() {
  record_store& store = pool_->records;
  if (lane_ != nullptr) {
    while (lane_->spares.count() > 8 * records_per_lane) store.put(lane_->spares.take());
    if (lane_->spares.count() < few_records) {
      if (store.count() < records_per_lane) reclaim_surplus_records(*pool_, lane_);
      store.top_up(lane_->spares, records_per_lane);
    }
  }
  if (store.count() < few_records) reclaim_surplus_records(*pool_, lane_);
  store.reserve(few_records);
}

void slow_call::let_go() noexcept {
  if (lane_ != nullptr) {
    ++lane_->calls_under_way;
    lane_->lock.unlock();
  }
  lock_.unlock();
}

void slow_call::take_hold() noexcept {
  lock_.lock();
  if (lane_ != nullptr) {
    lane_->lock.lock();
    --lane_->calls_under_way;
    lane_->merge_spares();
  }
}

}  // namespace millpond::detail

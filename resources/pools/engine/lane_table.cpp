#include "pools/engine/lane_table.hpp"

#include <mutex>
#include <utility>

namespace millpond::detail {
namespace {

/// Raw streams end unannounced, so past this many lanes the least used one changes hands.
constexpr std::size_t plenty_of_lanes = 256;

}  // namespace

lane_table::lane_table(std::unique_ptr<lane> streamless) {
  lane& first = add(std::move(streamless));
  for (auto& guess : guesses_) guess.store(&first, std::memory_order_relaxed);
}

lane* lane_table::find(stream_id id) const noexcept {
  if (lane& likely = guess(id); likely.id == id) return &likely;
  for (auto const& each : lanes_) {
    if (each->id == id) return each.get();
  }
  return nullptr;
}

lane* lane_table::find_spare(timeline const& stream) const noexcept {
  lane* least_used = nullptr;
  for (auto const& each : lanes_) {
    if (each.get() == &streamless() || each->calls_under_way != 0) continue;
    if (each->id == lane::unbound || each->stream().has_ended(stream)) return each.get();
    if (least_used == nullptr || each->last_slow_call < least_used->last_slow_call) {
      least_used = each.get();
    }
  }
  return lanes_.size() < plenty_of_lanes ? nullptr : least_used;
}

lane& lane_table::add(std::unique_ptr<lane> added) {
  lane& kept = *lanes_.emplace_back(std::move(added));
  kept.older = newest_.load(std::memory_order_relaxed);
  newest_.store(&kept, std::memory_order_release);
  return kept;
}

void lane_table::note_use(lane& used, stream_ref stream) noexcept {
  used.last_slow_call = ++slow_calls_;
  // Every hot path reads these, so they are written only to change them.
  if (&guess(used.id) != &used) {
    guesses_[used.id % guesses_.size()].store(&used, std::memory_order_release);
  }
  // A default stream's handle names more than one stream.
  if (!stream.is_none() && !stream.is_default() && hint(stream) != &used) {
    handle_hint& entry = hints_[slot_of(stream.get())];
    entry.last_lane.store(&used, std::memory_order_release);
    entry.handle.store(stream.get(), std::memory_order_relaxed);
  }
}

lane_table::search lane_table::detach(address begin, std::size_t requested,
                                      lane& asker) const noexcept {
  search result;
  auto const has_it = [&](lane& candidate) {
    if (candidate.live_bytes == 0) return false;
    std::scoped_lock const lock{candidate.lock};
    range** const found = candidate.find_live(begin);
    if (found == nullptr) return false;
    result.live_bytes = (*found)->requested;
    if (result.live_bytes == requested) result.block = &candidate.forget(*found);
    return true;
  };
  if (has_it(*asker.last_source.load(std::memory_order_acquire))) return result;
  for (lane* each = newest_.load(std::memory_order_acquire); each != nullptr; each = each->older) {
    if (has_it(*each)) {
      asker.last_source.store(each, std::memory_order_release);
      break;
    }
  }
  return result;
}

all_lanes_lock::all_lanes_lock(lane_table const& table, lane const* held) noexcept
    : table_{&table}, held_{held} {
  for (auto const& each : table_->all()) {
    if (each.get() != held_) each->lock.lock();
  }
}

all_lanes_lock::~all_lanes_lock() {
  for (auto const& each : table_->all()) {
    if (each.get() != held_) each->lock.unlock();
  }
}

}  // namespace millpond::detail

#include "placement/invariant.hpp"
#include "pools/engine/slow_call.hpp"
#include "pools/pool_engine.hpp"

#include <algorithm>
#include <mutex>

namespace millpond::detail {

memory_usage pool_engine::usage() {
  std::scoped_lock const lock{state_.mutex};
  all_lanes_lock const all{state_.lanes, nullptr};
  state_.add_up_peaks();
  std::size_t largest = state_.common.largest();
  for (auto const& each : state_.lanes.all()) {
    each->merge_spares();
    largest = std::max(largest, each->idle.largest());
  }
  return {.live = state_.sum(&lane::live_bytes),
          .reserved = state_.reserved,
          .peak_live = state_.peak_live,
          .peak_reserved = state_.peak_reserved,
          .largest_free_block = largest};
}

void pool_engine::reset_peaks() {
  std::scoped_lock const lock{state_.mutex};
  all_lanes_lock const all{state_.lanes, nullptr};
  state_.add_up_peaks();
  state_.peak_live = state_.sum(&lane::live_bytes);
  state_.peak_reserved = state_.reserved;
}

void pool_engine::validate() {
  std::scoped_lock const lock{state_.mutex};
  all_lanes_lock const all{state_.lanes, nullptr};
  backing_->validate();
  state_.common.validate();
  state_.branches.validate();

  backlog::totals const waiting = state_.waiting.bytes();
  std::size_t accounted = state_.common.bytes() + state_.branches.bytes() + waiting.fenced +
                          waiting.unfenced + waiting.in_graphs + state_.strays.bytes() +
                          state_.abandoned.bytes();
  for (auto const& each : state_.lanes.all()) {
    each->merge_spares();
    each->idle.validate();
    accounted += each->idle.bytes();
    std::size_t requested = 0;
    each->live.visit([&](range const& block) {
      require(block.holder == no_holder && !block.is_spare, "a live block is in no free set");
      require(block.size == shape_of(block.requested, granule).size, "a live block has its size");
      require(block.has_claims == state_.notes.contains(block.begin), "notes match their flags");
      requested += block.requested;
      accounted += block.size;
    });
    require(requested == each->live_bytes, "a lane's live bytes are right");
  }
  require(accounted == state_.reserved, "every reserved byte is in exactly one place");
  require(!max_size_ || state_.reserved <= *max_size_, "the pool is under its maximum");
}

}  // namespace millpond::detail

#include "pools/engine/refill.hpp"

#include "pools/engine/site_claim.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace millpond::detail {

range* refill::run() {
  range* block = without_waiting();
  if (block == nullptr) block = in_shortage();
  if (block == nullptr && pool_->may_fence_device) {
    std::size_t const unfenced = unfenced_bytes(*call_);
    if (unfenced != 0 && attainable_bytes() + unfenced >= wanted_.new_bytes() &&
        fence_whole_device(*call_)) {
      block = in_shortage();
    }
  }
  if (block != nullptr) draw_ahead(*block);
  return block;
}

range* refill::without_waiting() {
  auto const retry = [&](bool changed) { return changed ? from_idle(pressure::relaxed) : nullptr; };
  if (range* const block = retry(true)) return block;

  std::size_t const common_before = pool_->common.bytes();
  pool_->collect(false);
  if (range* const block = retry(pool_->common.bytes() != common_before)) return block;
  if (range* const block = retry(take_back_own())) return block;

  if (sharing_->drain_worthwhile_lanes(*call_, wanted_.shape.zone)) {
    collect_drained();
    if (range* const block = retry(true)) return block;
  }
  return source_->supply(*call_, wanted_, pressure::relaxed);
}

range* refill::in_shortage() {
  lane* const own_lane = call_->own_lane();
  if (own_lane != nullptr) own_lane->merge_spares();
  drain_all_lanes(*call_, own_lane);
  pool_->collect(true);
  static_cast<void>(take_back_own());
  if (range* const block = from_idle(pressure::shortage)) return block;
  if (attainable_bytes() < wanted_.new_bytes()) return nullptr;

  if (std::optional<device_stream> const stream = call_->waitable_stream()) {
    while (pool_->waiting.inherit_one(*stream, wanted_.shape, call_->own())) {
      own_lane->note_inherited();
      if (range* const block = from_idle(pressure::shortage)) return block;
    }
  }
  if (range* const block = source_->supply(*call_, wanted_, pressure::shortage)) return block;

  // Only the host can wait now. Other threads go on during the first wait, but not the second, so
  // that the verdict is about one instant.
  for (bool const hold_locks : {false, true}) {
    if (own_lane != nullptr) own_lane->note_inherited();
    drain_all_lanes(*call_);
    if (pool_->waiting.is_empty()) break;
    settle_backlog(*call_, hold_locks);
    if (range* const block = from_idle(pressure::shortage)) return block;
    if (range* const block = source_->supply(*call_, wanted_, pressure::shortage)) return block;
  }
  return nullptr;
}

/// When streams take turns, the one whose turn it is places best with every idle range in view.
/// When they overlap, what it took and did not use would be stuck behind its work.
/// Crumbs stay common, and so does far more than it has ever needed: others run beside it.
void refill::collect_drained() {
  constexpr std::size_t most_ranges = 256;
  constexpr std::size_t most_times_its_need = 16;
  range_list safe;
  absl::Cleanup const keep = [&] { pool_->common.add_all(safe); };
  pool_->waiting.collect(safe, false);
  if (!sharing_->note_turn(!pool_->waiting.is_empty())) return;

  lane const* const own_lane = call_->own_lane();
  if (own_lane == nullptr || own_lane->frees == 0) return;  // a producer has no turn to take
  size_bins const& common = pool_->common.in_zone(wanted_.shape.zone);
  if (common.count() + safe.count() <= most_ranges &&
      (common.bytes() + safe.bytes()) / most_times_its_need <=
          own_lane->most_live_bytes + wanted_.shape.size) {
    call_->own().take_all(pool_->common, wanted_.shape.zone);
    call_->own().add_all(safe);
  }
}

bool refill::take_back_own() {
  free_ranges& own = call_->own();
  if (capture const* const graph = call_->graph()) {
    bool const from_branches = pool_->branches.take_for_group(*graph, own);
    return pool_->waiting.take_for_group(*graph, own) || from_branches;
  }
  bool const taken = pool_->waiting.take_back(call_->own_lane()->id, own);
  if (taken) call_->own_lane()->note_inherited();
  return taken;
}

range* refill::from_idle(pressure level) {
  if (wanted_.carries != nullptr) return nullptr;
  unsigned const zone = wanted_.shape.zone;
  range* const block = from_idle_in(zone, level);
  if (block != nullptr || level == pressure::relaxed || wanted_.follows != nullptr) return block;
  return from_idle_in(zone_count - 1 - zone, level);
}

range* refill::from_idle_in(unsigned zone, pressure level) {
  block_shape const shape{wanted_.shape.size, wanted_.shape.alignment, zone};
  site_finder const finder{call_->own(), pool_->common};
  std::optional<site> where;
  if (wanted_.follows != nullptr) {
    where = finder.at(*wanted_.follows->after, wanted_.follows->end(), shape.size);
  } else if (range* const own = call_->own().find(shape, patience_under(level))) {
    where = site{own, align_up(own->begin, shape.alignment), 0};
  } else {
    where = site_in_common(shape, level);
    if (!where) where = finder.best(shape, patience_under(level));
  }
  if (!where) return nullptr;
  return &site_claim{*call_, *where, shape.size}.commit(call_->own());
}

/// Two threads whose ranges adjoin would share a record's cache line at every call. So among
/// several streams, a lane leaves one common granule before its small blocks.
std::optional<site> refill::site_in_common(block_shape shape, pressure level) const noexcept {
  lane const* const own_lane = call_->own_lane();
  bool const leaves_gap = level == pressure::relaxed && shape.zone == small_zone &&
                          shape.alignment <= granule && own_lane != nullptr &&
                          pool_->lanes.serves_several_streams();
  if (leaves_gap) shape.size += granule;
  range* const fit = pool_->common.find(shape, patience_under(level));
  if (fit == nullptr) return std::nullopt;
  std::size_t const gap = leaves_gap && fit->begin != own_lane->draw_point ? granule : 0;
  return site{fit, align_up(fit->begin + gap, shape.alignment), 0};
}

std::size_t refill::attainable_bytes() const {
  return source_->headroom() + call_->own().bytes() + pool_->common.bytes() +
         pool_->waiting.bytes().fenced;
}

/// A lane takes as much again as it has drawn so far, so that its slow calls grow rare while a
/// brief stream takes next to nothing. A graph takes only what it uses.
void refill::draw_ahead(range& block) noexcept {
  lane* const own_lane = call_->own_lane();
  range& next = *block.after;
  if (own_lane == nullptr) return;
  std::size_t ahead = 0;
  if (pool_->common.holds(next) && pool_->records.count() >= free_ranges::records_per_carve) {
    ahead = std::min(own_lane->bytes_drawn, next.size);
    if (ahead != 0) call_->own().add(pool_->common.carve(next, next.begin, ahead));
  }
  own_lane->bytes_drawn += block.size + ahead;
  own_lane->draw_point = block.end() + ahead;
}

}  // namespace millpond::detail

#include "pools/engine/stream_cache.hpp"

#include <limits>
#include <utility>

namespace millpond::detail {

// The totals of the bins may be read with no lock.
cache_figures stream_cache::figures(unsigned zone) const noexcept MILLPOND_NO_LOCK_ANALYSIS {
  size_bins const& bins = idle_.in_zone(zone);
  return {.idle = bins.bytes(),
          .idle_ranges = bins.count(),
          .live = live_bytes_,
          .frees_for_others = last_source_.load(std::memory_order_relaxed) != this,
          .has_ended = owner_.state && owner_.state->has_ended()};
}

range* stream_cache::take_fenced_block(block_shape shape, std::size_t requested) noexcept {
  if (unfenced_.count() == quarantine_.count()) {
    range* const block = take_block(shape, requested);
    if (block != nullptr || quarantine_.empty()) return block;
  }
  return order_reuse() ? take_block(shape, requested) : nullptr;
}

void stream_cache::add_freed(range& block, bool is_from_another_cache) noexcept {
  if (is_from_another_cache) bytes_from_others_ += block.size;
  bool const may_need_fence = note_unfenced(block);
  idle_.add(block);
  if (may_need_fence) fence_if_needed();
}

void stream_cache::fence_if_needed() noexcept {
  // The stream may have reused what it freed, and no more can be unfenced than is idle.
  std::size_t const idle_bytes = idle_.bytes() + quick_.bytes() + quarantine_.bytes();
  if (!unfenced_.is_full() && idle_bytes <= allowance_ - (allowance_ / 4)) {
    unfenced_bytes_ = idle_bytes;
  } else {
    record_fence();
  }
}

void stream_cache::record_fence() noexcept {
  idle_.add_all(quarantine_);
  std::size_t const new_frees = unfenced_.count();
  pool_->frees.fetch_add(new_frees, std::memory_order_relaxed);
  if (owner_.stream.handle == nullptr) return forget_unfenced();
  if (owner_.keeps_frees()) {
    unfenced_.cover_everything();
    allowance_ = std::numeric_limits<std::size_t>::max();  // not charged: no fence would end it
    return;
  }

  std::optional<fence> renewed = fence::try_after(owner_.stream, std::exchange(last_fence_, {}));
  if (!renewed) {
    unfenced_.cover_everything();
    return set_allowance(0);
  }
  last_fence_ = std::move(*renewed);
  pool_->raise_peak(peak_live_bytes_);
  std::size_t const allowance =
      next_allowance({.allowance = allowance_,
                      .new_frees = new_frees,
                      .earlier_frees = earlier_frees_,
                      .frees_for_others = bytes_from_others_ > unfenced_bytes_ / 2,
                      .is_alone = !pool_->has_several_streams,
                      .peak_live = pool_->peak_live,
                      .held_by_others = pool_->allowances.load(std::memory_order_relaxed) -
                                        charged_ + pool_->deferred_unfenced});
  earlier_frees_ += new_frees;
  forget_unfenced();
  set_allowance(allowance);
}

void stream_cache::forget_unfenced() noexcept {
  unfenced_.clear();
  unfenced_bytes_ = bytes_from_others_ = 0;
}

void stream_cache::set_allowance(std::size_t allowance) noexcept {
  allowance_ = allowance;
  // What it holds unfenced under an earlier allowance still counts.
  std::size_t const charged = std::max(allowance, std::min(charged_, unfenced_bytes_));
  if (charged != charged_) {
    pool_->allowances.fetch_add(charged - std::exchange(charged_, charged),
                                std::memory_order_relaxed);
  }
}

free_ranges& stream_cache::idle(std::optional<unsigned> zone) noexcept {
  idle_.add_all(quarantine_);
  for (unsigned each = 0; each < zone_count; ++each) {
    if (each != zone.value_or(each)) continue;
    while (range* const kept = quick_.take_any(each)) {
      idle_.add(live_.remove(live_.find(kept->begin)));
    }
  }
  return idle_;
}

void stream_cache::restock(record_store& store) {
  while (records_.count() > 8 * record_batch) store.put(records_.take());
  if (records_.count() < record_batch / 16) store.top_up(records_, record_batch);
}

std::size_t stream_cache::take_peak() noexcept {
  past_.most_live_bytes = std::max(past_.most_live_bytes, peak_live_bytes_);
  return std::exchange(peak_live_bytes_, live_bytes_);
}

fence const& stream_cache::last_fence() noexcept {
  if (owner_.stream.handle == nullptr) forget_unfenced();  // a synchronous free has no work pending
  if (!owner_.state || !owner_.state->has_ended()) return last_fence_;
  if (std::optional<fence> const last = owner_.state->final_fence(); last && has_unfenced()) {
    last_fence_ = *last;
    forget_unfenced();
  }
  set_allowance(0);
  return last_fence_;
}

range_list stream_cache::take_fenced(std::optional<unsigned> zone, bool is_urgent,
                                     record_store& store) {
  // Merges leave records in a cache that mostly frees.
  while (records_.count() > 2 * record_batch) store.put(records_.take());
  store.reserve(2 * unfenced_.count());
  past_.bytes_drawn = 0;
  range_list unfenced = idle(zone).remove_all(zone);
  range_list fenced;
  unfenced_.separate(unfenced, fenced, store);
  if (!unfenced.empty()) set_allowance(is_urgent ? 0 : allowance_ / 2);
  idle_.add_all(unfenced);
  return fenced;
}

range_list stream_cache::take_unfenced() noexcept {
  forget_unfenced();
  set_allowance(0);
  return idle().remove_all();
}

bool stream_cache::can_transfer() {
  fence const& last = last_fence();
  return idle().bytes() <= 64_MiB && !has_unfenced() && last.has_passed();
}

void stream_cache::assign(cache_owner owner) noexcept {
  owner_ = std::move(owner);
  fences_before_reuse_ =
      owner_.stream.handle == stream_ref::legacy().get() && !owner_.keeps_frees();
  if (id_ == owner_.id) return;
  id_ = owner_.id;
  if (!last_fence_.was_seen_to_pass()) last_fence_ = {};  // else its event is used again
  forget_unfenced();
  set_allowance(0);
  earlier_frees_ = past_.bytes_drawn = past_.most_live_bytes = 0;
}

}  // namespace millpond::detail

#include "pools/engine/refill.hpp"

#include "pools/engine/range_transaction.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace millpond::detail {
namespace {

/// How many streams' fences a call asks about while memory is plentiful.
constexpr std::size_t queues_to_poll = 32;

bool has_fit(range_list const& ranges, block_shape const& shape) noexcept {
  for (range const* each = ranges.first(); each != nullptr; each = each->next) {
    if (each->zone == shape.zone && each->fits(shape.size, shape.alignment)) return true;
  }
  return false;
}

}  // namespace

range* refill::run() {
  range* block = from_idle(pressure::relaxed);
  if (block == nullptr) block = from_deferred_frees();
  if (block == nullptr) block = from_surplus_of_others();
  if (block == nullptr) block = from_anywhere_if_oversized();
  if (block == nullptr) block = from_other_zone_if_wasteful();
  if (block == nullptr) block = from_backing(pressure::relaxed);
  if (block == nullptr) block = behind_other_streams();
  if (block == nullptr) block = after_host_waits();
  if (block != nullptr) draw_ahead(*block);
  return block;
}

range* refill::from_deferred_frees() {
  std::size_t const before = heap_.free_list().bytes();
  heap_.collect(queues_to_poll);
  range* const block = heap_.free_list().bytes() != before ? from_idle(pressure::relaxed) : nullptr;
  return block == nullptr && take_own_deferred_frees() ? from_idle(pressure::relaxed) : block;
}

range* refill::from_surplus_of_others() {
  unsigned const zone = wanted_.shape.zone;
  context_.flushes.earn(heap_.counts().frees);
  range_list safe;
  absl::Cleanup const keep = [&safe, &central = heap_.free_list()] { central.add_all(safe); };
  bool const crowds_device = heap_.budget()->crowds_device(wanted_.new_bytes());
  bool has_flushed = false;
  cache_table::cache_span const window = heap_.caches().next_window();
  for (auto const& each : window) {
    stream_cache& other = *each;
    if (&other == call_.cache() || other.owner().keeps_frees()) continue;
    if (!crowds_device && !context_.flushes.should_flush(other.figures(zone), heap_.reserved())) {
      continue;
    }
    // Among many streams, this would cost too much to do each time.
    if (!std::exchange(has_flushed, true) && window.size() == heap_.caches().all().size()) {
      heap_.update_peak(call_.cache());
    }
    cache_lock const lock{other};
    heap_.flush(other, zone, false, safe);
  }
  if (!has_flushed) return nullptr;
  keep_flushed(safe);
  return from_idle(pressure::relaxed);
}

/// When streams take turns, the one whose turn it is places best with every idle range in view.
/// When they overlap, what it took and did not use would be stuck behind its work. Small fragments,
/// and far more than it has ever needed, stay in the central list for other streams.
void refill::keep_flushed(range_list& safe) {
  constexpr std::size_t most_ranges = 256;
  constexpr std::size_t most_times_its_need = 16;
  stream_cache* const cache = call_.cache();
  size_bins const& central = heap_.free_list().in_zone(wanted_.shape.zone);
  bool takes_all = context_.flushes.streams_take_turns(heap_.deferred().fenced_bytes() != 0) &&
                   cache != nullptr && !call_.keeps_frees() &&
                   central.count() + safe.count() <= most_ranges;
  if (takes_all) {
    cache->assume_locked();
    takes_all = cache->has_freed() && (central.bytes() + safe.bytes()) / most_times_its_need <=
                                          cache->past().most_live_bytes + wanted_.shape.size;
  }
  if (takes_all) call_.own().take_all(heap_.free_list(), wanted_.shape.zone);
  (takes_all ? call_.own() : heap_.free_list()).add_all(safe);
}

range* refill::from_anywhere_if_oversized() {
  std::size_t const peak = std::max<std::size_t>(heap_.counts().peak_live, wanted_.shape.size);
  if (!is_oversized(heap_.reserved(), wanted_.new_bytes(), peak)) return nullptr;

  for (std::size_t seen = 0; seen < heap_.caches().all().size();) {
    seen += heap_.flush_window(call_.cache());
    if (range* const block = from_idle(pressure::relaxed)) return block;
  }
  heap_.collect();
  // A framework's own allocator never waits while there is room, and a kernel may be waiting for
  // this thread. So only streams that have ended make a framework's request wait.
  bool const is_framework = call_.keeps_frees();
  if (heap_.may_wait_for_device() &&
      is_too_much_unfenced(heap_.unfenced_bytes(call_.cache(), !is_framework), peak)) {
    wait_for_all(flush_depth::unfenced, false);
  }
  call_.merge_quick_lists();
  if (range* const block = from_idle(pressure::shortage)) return block;
  if (heap_.may_wait_for_device() && !is_framework && !context_.source->can_move_pages()) {
    // The pool has outgrown its idle chunks. To give one back may wait, as `cudaFree` does.
    call_.flush_own(std::nullopt);
    context_.source->release_idle(call_);
  }
  return nullptr;
}

/// A larger block would be slow to copy on the small zone's pages.
range* refill::from_other_zone_if_wasteful() {
  count_peak();
  return wanted_.shape.size <= large_page && context_.source->should_share_zones(wanted_)
             ? from_other_zone(pressure::relaxed, false)
             : nullptr;
}

std::size_t refill::count_peak() {
  std::size_t const live = heap_.live_bytes() + wanted_.shape.size;
  wanted_.peak_live = std::max<std::size_t>(heap_.counts().peak_live, live);
  return live;
}

range* refill::from_backing(pressure level) {
  std::size_t const live = count_peak();
  range* const block = context_.source->supply(call_, wanted_, level);
  if (block != nullptr) heap_.counts().raise_peak(live);
  return block;
}

/// Memory is short: the requester's stream waits for others, but the host does not.
range* refill::behind_other_streams() {
  call_.merge_quick_lists();
  heap_.flush_all(flush_depth::fenced, call_.cache(), false);
  static_cast<void>(take_own_deferred_frees());
  if (range* const block = from_idle(pressure::shortage)) return block;
  if (attainable_bytes() < wanted_.new_bytes()) return nullptr;

  auto const fits = [this](range_list const& ranges) { return has_fit(ranges, wanted_.shape); };
  if (std::optional<device_stream> const stream = call_.usable_stream()) {
    while (auto ticket = heap_.deferred().inherit(*stream, fits)) {
      call_.own().add_all(ticket.mapped().memory);
      call_.note_inherited();
      if (range* const block = from_idle(pressure::shortage)) return block;
    }
  }
  return from_backing_or_other_zone();
}

range* refill::from_backing_or_other_zone() {
  if (range* const block = from_backing(pressure::shortage)) return block;
  static_cast<void>(take_own_deferred_frees());  // the backing may have flushed them in vain
  return from_other_zone(pressure::shortage, true);
}

/// Waits for the fences twice, and then for the device. Other threads go on during the first wait
/// but not the later ones, so that a refusal is about one instant.
range* refill::after_host_waits() {
  constexpr int most_tries = 64;
  ++context_.shortages;
  flush_depth const deepest =
      heap_.may_wait_for_device() ? flush_depth::unfenced : flush_depth::fenced;
  for (int tries = 0; tries < most_tries; ++tries) {
    flush_depth const depth = tries < 2 ? flush_depth::fenced : deepest;
    heap_.flush_all(flush_depth::fenced, call_.cache(), false);
    std::size_t const unfenced =
        depth == flush_depth::unfenced ? heap_.unfenced_bytes(call_.cache()) : 0;
    bool const may_fit = attainable_bytes() + unfenced >= wanted_.new_bytes();
    if (may_fit) {
      wait_for_all(depth, tries != 0);
      if (range* const block = from_idle(pressure::shortage)) return block;
      if (range* const block = from_backing_or_other_zone()) return block;
    }
    if (tries >= 2 && !(may_fit && context_.source->was_refusal_raced())) break;
  }
  return nullptr;
}

void refill::wait_for_all(flush_depth depth, bool keeps_locks) {
  if (call_.own().bytes() != 0) call_.note_inherited();  // so that its own ranges are fenced too
  heap_.flush_all(depth, call_.cache(), true);
  if (heap_.deferred().empty()) return;
  dependencies const pending = heap_.deferred().pending_work(depth == flush_depth::unfenced);
  keeps_locks ? pending.wait() : call_.unlocked([&] { pending.wait(); });
  heap_.collect();
}

bool refill::take_own_deferred_frees() {
  free_ranges& own = call_.own();
  std::size_t const before = own.bytes();
  auto& deferred = heap_.deferred();
  if (capture const* const graph = call_.graph()) {
    heap_.captures().take_for_group(*graph, own);
    while (auto ticket = deferred.collect_for_group(*graph)) own.add_all(ticket.mapped().memory);
  } else {
    while (auto ticket = deferred.collect_own(call_.cache()->id())) {
      own.add_all(ticket.mapped().memory);
    }
  }
  if (own.bytes() == before) return false;
  call_.note_inherited();
  return true;
}

range* refill::from_idle(pressure level) {
  if (wanted_.carries != nullptr) return nullptr;
  if (std::optional<placement> const where = find_idle(wanted_.shape.zone, level)) {
    return take(*where);
  }
  return level == pressure::shortage ? from_other_zone(level, false) : nullptr;
}

range* refill::from_other_zone(pressure level, bool is_last_resort) {
  if (wanted_.carries != nullptr || wanted_.follows != nullptr) return nullptr;
  std::optional<placement> const where = find_idle(other_zone(wanted_.shape.zone), level);
  if (!where || (!is_last_resort && context_.source->is_better_given_back(call_, *where))) {
    return nullptr;
  }
  return take(*where);
}

std::optional<placement> refill::find_idle(unsigned zone, pressure level) const noexcept {
  block_shape const shape{wanted_.shape.size, wanted_.shape.alignment, zone};
  placement_finder const finder{call_.own(), heap_.free_list()};
  if (wanted_.follows != nullptr) {
    return finder.at(*wanted_.follows->after, wanted_.follows->end(), shape.size);
  }
  if (range* const own = call_.own().find(shape, search_limit_under(level))) {
    return placement{own, align_up(own->begin, shape.alignment), 0};
  }
  std::optional<placement> const central = place_in_free_list(shape, level);
  if (central) return central;
  constexpr std::size_t runs_worth_trying = 16;  // small ranges seldom add up to a fit
  return finder.best(shape,
                     level == pressure::relaxed ? runs_worth_trying : search_limit_under(level));
}

range* refill::take(placement const& where) {
  return &range_transaction{call_, where, wanted_.shape.size}.commit(call_.own());
}

/// Two threads whose ranges adjoin would share a record's cache line at every call. So among
/// several streams, each leaves one granule in the central list before its small blocks.
std::optional<placement> refill::place_in_free_list(block_shape shape,
                                                    pressure level) const noexcept {
  stream_cache* const cache = call_.cache();
  bool const leaves_gap = level == pressure::relaxed && shape.zone == small_zone &&
                          shape.alignment <= granule && cache != nullptr &&
                          heap_.counts().has_several_streams;
  if (leaves_gap) shape.size += granule;
  range* const fit = heap_.free_list().find(shape, search_limit_under(level));
  if (fit == nullptr) return std::nullopt;
  std::size_t const gap = leaves_gap && fit->begin != cache->past().draw_point ? granule : 0;
  return placement{fit, align_up(fit->begin + gap, shape.alignment), 0};
}

std::size_t refill::attainable_bytes() const {
  return context_.source->headroom() + call_.own().bytes() + heap_.free_list().bytes() +
         heap_.deferred().fenced_bytes();
}

/// A cache takes as much again as it has drawn so far, so that its slow calls grow rare while a
/// brief stream takes next to nothing. A graph takes only what it uses, and so does a large
/// block on a stream that would not give the rest back.
void refill::draw_ahead(range& block) noexcept {
  if (call_.cache() == nullptr || (call_.keeps_frees() && block.zone == large_zone)) return;
  stream_cache& cache = *call_.cache();
  cache.assume_locked();
  stream_cache::history& past = cache.past();
  free_ranges& central = heap_.free_list();
  range& next = *block.after;
  std::size_t ahead = 0;
  if (central.holds(next) && heap_.records().count() >= free_ranges::records_per_carve) {
    // A quarantine is of use only if the cache has other memory.
    std::size_t const least = cache.has_quarantine() ? least_quarantine : 0;
    ahead = std::min(std::max(past.bytes_drawn, least), next.size);
    if (ahead != 0) call_.own().add(central.carve(next, next.begin, ahead));
  }
  past.bytes_drawn += block.size + ahead;
  past.draw_point = block.end() + ahead;
}

}  // namespace millpond::detail

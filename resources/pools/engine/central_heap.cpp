#include "pools/engine/central_heap.hpp"

#include "placement/invariant.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

namespace millpond::detail {

/// Holds the lock of every cache but `locked`.
class central_heap::all_caches_lock : non_copyable {
 public:
  all_caches_lock(cache_table::cache_span caches,
                  stream_cache const* locked) noexcept MILLPOND_NO_LOCK_ANALYSIS : caches_{caches},
                                                                                   locked_{locked} {
    for (auto const& each : caches_) {
      if (each.get() != locked_) each->lock();
    }
  }
  ~all_caches_lock() MILLPOND_NO_LOCK_ANALYSIS {
    for (auto const& each : caches_) {
      if (each.get() != locked_) each->unlock();
    }
  }

  [[nodiscard]] auto begin() const noexcept { return caches_.begin(); }
  [[nodiscard]] auto end() const noexcept { return caches_.end(); }

 private:
  cache_table::cache_span caches_;
  stream_cache const* locked_;
};

central_heap::central_heap(int device, std::shared_ptr<pool_budget> budget,
                           bool may_wait_for_device)
    : device_{device},
      budget_{std::move(budget)},
      may_wait_for_device_{may_wait_for_device},
      devices_{device_set::of(device)},
      free_list_{hole_tag - 1, records_},
      caches_{std::make_unique<stream_cache>(next_tag_++, counts_)},
      captures_{deferred_, records_, next_tag_} {}

void central_heap::unlock() noexcept MILLPOND_NO_LOCK_ANALYSIS {
  std::size_t const unfenced = deferred_.unfenced_bytes() - deferred_.kept_bytes();
  if (counts_.deferred_unfenced != unfenced) counts_.deferred_unfenced = unfenced;
  budget_->mutex.unlock();
}

stream_cache& central_heap::cache_for(stream_ref stream, stream_id id) {
  stream_cache* found = caches_.find(id);
  if (found == nullptr || (stream.known() != nullptr && !found->owner().state)) {
    cache_owner owner = owner_for(stream, id);
    if (found == nullptr) found = caches_.find_reusable(owner);
    if (found == nullptr) {
      caches_.add(std::make_unique<stream_cache>(next_tag_++, counts_), std::move(owner));
      found = caches_.all().back().get();
      counts_.has_several_streams = caches_.all().size() > 2;  // one is for no stream
    } else {
      stream_cache& reused = *found;
      cache_lock const lock{reused};
      if (reused.id() != id && !reused.can_transfer()) flush_fully(reused, flush_depth::unfenced);
      caches_.reassign(reused, std::move(owner));
    }
  }
  caches_.note_use(*found, stream);
  return *found;
}

cache_owner central_heap::owner_for(stream_ref stream, stream_id id) {
  cache_owner owner{id, locate(stream, device_), nullptr};
  devices_.add(owner.stream.device);
  may_wait_for_device_ = may_wait_for_device_ || keeps_frees(stream);
  driver& cuda = active_driver();
  if (stream.is_default() && !is_detached(stream)) cuda.check_default_streams();
  if (stream.is_per_thread() || (!stream.is_legacy() && cuda.is_blocking(stream))) {
    note_blocking_stream();
  }
  known_stream* known = stream.known();
  if (known == nullptr && stream.is_per_thread()) known = per_thread_stream_state(device_);
  if (known != nullptr) {
    owner.stream.handle = known->handle;
    owner.state = stream_state::of(*known).watch();
  }
  return owner;
}

void central_heap::flush(stream_cache& cache, std::optional<unsigned> zone, bool is_urgent,
                         range_list& safe) {
  if (cache.owner().keeps_frees() || cache.idle(zone).bytes() == 0) return;
  fence const& last = cache.last_fence();
  if (last.has_passed()) {
    range_list taken = cache.take_fenced(zone, is_urgent, records_);
    safe.add_all(taken);
    return;
  }
  auto ticket = deferred_.make_ticket();
  auto& [ranges, bytes, behind] = ticket.mapped();
  behind.add_fence(cache.id(), last);
  ranges = cache.take_fenced(zone, is_urgent, records_);
  bytes = ranges.bytes();
  if (bytes != 0) deferred_.defer(std::move(ticket));
}

void central_heap::flush(stream_cache& cache, std::optional<unsigned> zone, bool is_urgent) {
  range_list safe;
  flush(cache, zone, is_urgent, safe);
  free_list_.add_all(safe);
}

void central_heap::flush_fully(stream_cache& cache, flush_depth depth) {
  flush(cache, std::nullopt, true);
  if (depth == flush_depth::fenced || cache.idle().bytes() == 0) return;
  auto ticket = deferred_.make_ticket();
  auto& [ranges, bytes, behind] = ticket.mapped();
  behind.add_unfenced(device_set::of(cache.owner().stream.device), cache.id());
  ranges = cache.take_unfenced();
  bytes = ranges.bytes();
  deferred_.defer(std::move(ticket));
}

void central_heap::flush_all(flush_depth depth, stream_cache* locked, bool locked_too) {
  {
    all_caches_lock const all{caches_.all(), locked};
    add_up_peaks(all);
    for (auto const& each : all) {
      each->assume_locked();
      if (each.get() != locked || locked_too) flush_fully(*each, depth);
    }
  }
  collect();
}

void central_heap::collect(range_list& safe, std::size_t most_queues) {
  captures_.collect(free_list_);
  deferred_.poll(most_queues);
  while (auto ticket = deferred_.collect()) safe.add_all(ticket.mapped().memory);
}

void central_heap::collect(std::size_t most_queues) {
  range_list safe;
  collect(safe, most_queues);
  free_list_.add_all(safe);
}

std::size_t central_heap::unfenced_bytes(stream_cache const* taker, bool kept_too) const noexcept {
  std::size_t total = deferred_.unfenced_bytes() - (kept_too ? 0 : deferred_.kept_bytes());
  for (auto const& each : caches_.all()) {
    cache_owner const& owner = each->owner();
    bool const is_kept = owner.keeps_frees() && !owner.state->has_ended();
    if (each.get() == taker || (is_kept && !kept_too)) continue;
    total += each->figures(small_zone).idle + each->figures(large_zone).idle;
  }
  return total;
}

std::size_t central_heap::live_bytes() const noexcept {
  std::size_t total = 0;
  for (auto const& each : caches_.all()) total += each->live_bytes();
  return total;
}

void central_heap::add_reserved(std::size_t bytes) noexcept {
  reserved_ += bytes;
  peak_reserved_ = std::max(peak_reserved_, reserved_);
  budget_->add(bytes);
}

void central_heap::remove_reserved(std::size_t bytes) noexcept {
  reserved_ -= bytes;
  budget_->reserved -= bytes;
}

void central_heap::set_asleep(std::size_t bytes) noexcept {
  budget_->reserved -= reserved_ - asleep_;
  asleep_ = bytes;
  budget_->add(reserved_ - asleep_);
}

std::size_t central_heap::room_under_cap() const noexcept {
  std::size_t const most = cap().value_or(std::numeric_limits<std::size_t>::max() / 2);
  return most - std::min(most, budget_->reserved);
}

void central_heap::update_peak(stream_cache* locked) noexcept {
  add_up_peaks(all_caches_lock{caches_.all(), locked});
}

void central_heap::add_up_peaks(all_caches_lock const& proof) noexcept {
  std::size_t bound = 0;
  for (auto const& each : proof) {
    each->assume_locked();
    bound += each->take_peak();
  }
  peak_live_ = std::max(peak_live_, std::min(bound, peak_reserved_));
}

memory_usage central_heap::usage() {
  all_caches_lock const all{caches_.all(), nullptr};
  add_up_peaks(all);
  std::size_t largest = free_list_.largest();
  for (auto const& each : all) {
    each->assume_locked();
    largest = std::max(largest, each->idle().largest());
  }
  return {.live = live_bytes(),
          .reserved = budget_->reserved,
          .peak_live = peak_live_,
          .peak_reserved = budget_->peak_reserved,
          .largest_free_block = largest};
}

std::vector<std::span<std::byte>> central_heap::idle_ranges() {
  std::vector<std::span<std::byte>> found;
  auto const add = [&](range const& idle) {
    found.emplace_back(static_cast<std::byte*>(pointer_to(idle.begin)), idle.size);
    return true;
  };
  auto const add_set = [&](free_ranges const& set) {
    for (unsigned zone = 0; zone < zone_count; ++zone) set.in_zone(zone).visit_largest_first(add);
  };
  add_set(free_list_);
  captures_.for_each(add_set);
  deferred_.for_each([&](range_list const& list) {
    for (range const* each = list.first(); each != nullptr; each = each->next) add(*each);
  });
  for (auto const& each : all_caches_lock{caches_.all(), nullptr}) {
    each->assume_locked();
    add_set(each->idle());
  }
  return found;
}

void central_heap::reset_peaks() noexcept {
  all_caches_lock const all{caches_.all(), nullptr};
  add_up_peaks(all);
  peak_live_ = live_bytes();
  peak_reserved_ = reserved_;
  budget_->peak_reserved = budget_->reserved;
}

void central_heap::validate(std::size_t smallest_block) {
  free_list_.validate();
  captures_.for_each([](free_ranges const& each) { each.validate(); });
  std::size_t accounted = free_list_.bytes() + captures_.bytes() + deferred_.fenced_bytes() +
                          deferred_.unfenced_bytes() + deferred_.graph_bytes() +
                          deferred_.lost_bytes() + lost_;
  for (auto const& each : all_caches_lock{caches_.all(), nullptr}) {
    each->assume_locked();
    each->idle().validate();
    accounted += each->idle().bytes();
    std::size_t requested = 0;
    each->for_each_live([&, &deferred = this->deferred()](range const& block) {
      require(block.holder == no_holder && !block.is_in_quick_list,
              "a live block is in no free set");
      require(block.size == std::max(align_up(block.requested, granule), smallest_block),
              "a live block has its size");
      require(block.has_dependencies == deferred.has_dependencies(block.begin),
              "a live block knows whether it has dependencies");
      requested += block.requested;
      accounted += block.size;
    });
    require(requested == each->live_bytes(), "a cache's live bytes are right");
  }
  require(accounted == reserved_, "every reserved byte is in exactly one place");
}

}  // namespace millpond::detail

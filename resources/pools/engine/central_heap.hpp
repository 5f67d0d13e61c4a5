#pragma once

#include "ordering/deferred_frees.hpp"
#include "placement/free_ranges.hpp"
#include "placement/records.hpp"
#include "pools/engine/cache_table.hpp"
#include "pools/engine/capture_caches.hpp"
#include "pools/engine/heap_lock.hpp"
#include "pools/engine/pool_budget.hpp"

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace millpond::detail {

/// How far a flush goes.
enum class flush_depth : std::uint8_t {
  fenced,   ///< What a cache has freed since its last fence stays there.
  unfenced  ///< That too is deferred, until a wait for the device.
};

/// All that a pool's streams share, and the mutex over it. Each reserved byte is in one place:
/// live, in a stream's or a capture's cache, among the deferred frees, or in the central free list.
///
/// Where a call takes `locked`, that is the cache whose lock the caller holds, or null.
class central_heap {
 public:
  static constexpr holder_tag hole_tag = 2;

  central_heap(int device, std::shared_ptr<pool_budget> budget, bool may_wait_for_device);

  void lock() MILLPOND_ACQUIRE(heap_lock) MILLPOND_NO_LOCK_ANALYSIS { budget_->mutex.lock(); }
  void unlock() noexcept MILLPOND_RELEASE(heap_lock);

  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] std::shared_ptr<pool_budget> const& budget() const noexcept { return budget_; }
  [[nodiscard]] cache_table& caches() noexcept { return caches_; }
  [[nodiscard]] shared_counts& counts() noexcept { return counts_; }

  /// No work is pending on these ranges.
  [[nodiscard]] free_ranges& free_list() noexcept MILLPOND_HEAP_LOCKED { return free_list_; }
  [[nodiscard]] record_store& records() noexcept MILLPOND_HEAP_LOCKED { return records_; }
  [[nodiscard]] deferred_frees<range_list>& deferred() noexcept MILLPOND_HEAP_LOCKED {
    return deferred_;
  }
  [[nodiscard]] capture_caches& captures() noexcept MILLPOND_HEAP_LOCKED { return captures_; }

  /// The cache of a stream that is not capturing, made or taken over if need be. It is not locked.
  [[nodiscard]] stream_cache& cache_for(stream_ref stream, stream_id id) MILLPOND_HEAP_LOCKED;

  /// Takes a cache's fenced ranges, of one zone or of both. They go to `safe` if the fence has
  /// passed, and are deferred if not. With `is_urgent`, the stream fences the rest at its next
  /// free.
  void flush(stream_cache& cache, std::optional<unsigned> zone, bool is_urgent, range_list& safe)
      MILLPOND_REQUIRES(heap_lock, cache);
  /// The same, to the central free list.
  void flush(stream_cache& cache, std::optional<unsigned> zone, bool is_urgent)
      MILLPOND_REQUIRES(heap_lock, cache);
  /// Flushes every cache at one instant, `locked` only if `locked_too`, and collects.
  void flush_all(flush_depth depth, stream_cache* locked, bool locked_too) MILLPOND_HEAP_LOCKED;
  /// Moves to `safe` the deferred frees that have become safe for all. See `deferred_frees::poll`.
  void collect(range_list& safe, std::size_t most_queues) MILLPOND_HEAP_LOCKED;
  /// The same, to the central free list.
  void collect(std::size_t most_queues = deferred_frees<range_list>::all_queues)
      MILLPOND_HEAP_LOCKED;
  /// For a block that can never be used again.
  void lose(range const& block) noexcept MILLPOND_HEAP_LOCKED { lost_ += block.size; }

  /// Just after a flush of the others: what only a wait for the device can give to `taker`. Without
  /// `kept_too`, it leaves out what the frameworks' live streams keep.
  [[nodiscard]] std::size_t unfenced_bytes(
      stream_cache const* taker, bool kept_too = true) const noexcept MILLPOND_HEAP_LOCKED;
  [[nodiscard]] std::size_t live_bytes() const noexcept MILLPOND_HEAP_LOCKED;
  /// Always, once a stream that keeps its frees has called: nothing else gets its memory back.
  [[nodiscard]] bool may_wait_for_device() const noexcept MILLPOND_HEAP_LOCKED {
    return may_wait_for_device_;
  }
  /// Those whose streams have had a cache.
  [[nodiscard]] device_set devices() const noexcept MILLPOND_HEAP_LOCKED { return devices_; }

  [[nodiscard]] std::size_t reserved() const noexcept MILLPOND_HEAP_LOCKED { return reserved_; }
  void add_reserved(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED;
  void remove_reserved(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED;
  /// The part of `reserved` that is off the device, and does not count against the cap.
  [[nodiscard]] std::size_t asleep() const noexcept MILLPOND_HEAP_LOCKED { return asleep_; }
  void set_asleep(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED;
  /// As `remove_reserved`, for bytes that are asleep.
  void drop_asleep(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED {
    reserved_ -= bytes;
    asleep_ -= bytes;
  }
  [[nodiscard]] std::optional<std::size_t> cap() const noexcept MILLPOND_HEAP_LOCKED {
    return budget_->cap;
  }
  void set_cap(std::optional<std::size_t> cap) noexcept MILLPOND_HEAP_LOCKED { budget_->cap = cap; }
  [[nodiscard]] std::size_t room_under_cap() const noexcept MILLPOND_HEAP_LOCKED;

  /// Adds up the caches' peaks at one instant. Done before memory changes hands, it keeps the
  /// pool's peak of live bytes close.
  void update_peak(stream_cache* locked) noexcept MILLPOND_HEAP_LOCKED;
  [[nodiscard]] memory_usage usage() MILLPOND_HEAP_LOCKED;
  [[nodiscard]] std::vector<std::span<std::byte>> idle_ranges() MILLPOND_HEAP_LOCKED;
  void reset_peaks() noexcept MILLPOND_HEAP_LOCKED;
  /// Throws `std::logic_error` if a byte is in no place or in two. No other call is under way.
  void validate(std::size_t smallest_block) MILLPOND_HEAP_LOCKED;

 private:
  class all_caches_lock;

  [[nodiscard]] cache_owner owner_for(stream_ref stream, stream_id id) MILLPOND_HEAP_LOCKED;
  void flush_fully(stream_cache& cache, flush_depth depth) MILLPOND_REQUIRES(heap_lock, cache);
  void add_up_peaks(all_caches_lock const& proof) noexcept MILLPOND_HEAP_LOCKED;

  int device_;
  shared_counts counts_;
  std::shared_ptr<pool_budget> budget_;
  holder_tag next_tag_ MILLPOND_GUARDED_BY(heap_lock) = hole_tag + 1;
  bool may_wait_for_device_ MILLPOND_GUARDED_BY(heap_lock);
  std::size_t reserved_ MILLPOND_GUARDED_BY(heap_lock) = 0;
  std::size_t asleep_ MILLPOND_GUARDED_BY(heap_lock) = 0;
  std::size_t lost_ MILLPOND_GUARDED_BY(heap_lock) = 0;
  std::size_t peak_reserved_ MILLPOND_GUARDED_BY(heap_lock) = 0;
  std::size_t peak_live_ MILLPOND_GUARDED_BY(heap_lock) = 0;  // an upper bound
  device_set devices_ MILLPOND_GUARDED_BY(heap_lock);
  record_store records_ MILLPOND_GUARDED_BY(heap_lock);
  free_ranges free_list_ MILLPOND_GUARDED_BY(heap_lock);
  cache_table caches_;
  deferred_frees<range_list> deferred_ MILLPOND_GUARDED_BY(heap_lock);
  capture_caches captures_ MILLPOND_GUARDED_BY(heap_lock);
};

class MILLPOND_SCOPED_CAPABILITY heap_guard : non_copyable {
 public:
  explicit heap_guard(central_heap& heap) MILLPOND_ACQUIRE(heap_lock) : heap_{heap} { heap.lock(); }
  ~heap_guard() MILLPOND_RELEASE() { heap_.unlock(); }

 private:
  central_heap& heap_;
};

}  // namespace millpond::detail

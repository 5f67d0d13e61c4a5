#pragma once

#include "core/biased_lock.hpp"
#include "core/relaxed.hpp"
#include "ordering/fence.hpp"
#include "ordering/identity.hpp"
#include "ordering/stream_state.hpp"
#include "placement/free_ranges.hpp"
#include "placement/live_blocks.hpp"
#include "placement/quick_lists.hpp"
#include "pools/engine/heap_lock.hpp"
#include "pools/engine/policy.hpp"
#include "pools/engine/unfenced_frees.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>

namespace millpond::detail {

class stream_cache;

/// What a pool's caches share. They use it seldom, and with no lock.
struct alignas(cache_line) shared_counts {
  void raise_peak(std::size_t live) noexcept {
    if (live > peak_live) peak_live = live;  // a race can only leave it lower
  }

  std::atomic<std::size_t> frees{0};
  std::atomic<std::size_t> allowances{0};  ///< What the caches may hold unfenced, in all.
  relaxed<bool> has_several_streams;
  relaxed<std::size_t> deferred_unfenced;
  relaxed<std::size_t> peak_live;  ///< A lower bound, for the budgets.
  /// Zero unless pages can move, since a quarantine shifts blocks and so could fail a request.
  relaxed<std::size_t> quarantine_limit;
};

/// The cache that probably has each live block, kept only among many streams.
class owner_hints {
 public:
  [[nodiscard]] std::atomic<stream_cache*>& at(address block) noexcept {
    return slots_[address_hash(block / granule, bits)];
  }

 private:
  static constexpr unsigned bits = 19;

  std::array<std::atomic<stream_cache*>, std::size_t{1} << bits> slots_{};
};

/// The stream that a cache serves. By default none, as for the synchronous calls.
struct cache_owner {
  stream_id id = no_stream_id;
  device_stream stream{0, nullptr};     ///< Usable only inside a call made on it.
  std::shared_ptr<stream_state> state;  ///< Null for a raw or legacy stream.

  /// Then it records no fence, and all that is idle in its cache counts as unfenced.
  [[nodiscard]] bool keeps_frees() const noexcept { return state && state->keeps_frees; }
};

/// One stream's part of a pool: the free ranges that it may reuse at once, and the records of the
/// blocks that it allocated. A cache lasts as long as the pool, and passes to a new stream with its
/// live blocks still in it.
///
/// It records fences only inside calls made on its stream. What it has freed since the last one is
/// unfenced, and stays within an allowance.
class MILLPOND_CAPABILITY alignas(cache_line) stream_cache {
 public:
  /// Unused records are handed over this many at a time.
  static constexpr std::size_t record_batch = 128;

  /// What the slow path remembers of the stream.
  struct history {
    std::size_t calls_under_way = 0;  ///< Slow calls that have let go of the locks for a while.
    std::size_t last_slow_call = 0;
    std::size_t most_live_bytes = 0;
    std::array<address, zone_count> growth_points{};  ///< Where the pages last mapped for it end.
    address draw_point = 0;       ///< Where what it last drew from the central list ends.
    std::size_t bytes_drawn = 0;  ///< Since it was last flushed.
  };

  stream_cache(holder_tag tag, shared_counts& pool) : pool_{&pool}, idle_{tag, records_} {}

  void lock() noexcept MILLPOND_ACQUIRE() { lock_.lock(); }
  void unlock() noexcept MILLPOND_RELEASE() { lock_.unlock(); }
  /// Tells Clang of a lock that it cannot follow.
  void assume_locked() const noexcept MILLPOND_ASSERT_HELD() {}

  // These need no lock, and without it may be out of date.

  [[nodiscard]] stream_id id() const noexcept { return id_; }
  [[nodiscard]] std::size_t live_bytes() const noexcept { return live_bytes_; }
  /// Where the last block that it freed for another cache was found.
  [[nodiscard]] std::atomic<stream_cache*>& last_source() noexcept { return last_source_; }
  /// Chains a pool's caches in the order in which they were added.
  [[nodiscard]] std::atomic<stream_cache*>& newer() noexcept { return newer_; }

  [[nodiscard]] cache_figures figures(unsigned zone) const noexcept MILLPOND_HEAP_LOCKED;
  [[nodiscard]] history& past() noexcept MILLPOND_HEAP_LOCKED { return past_; }
  [[nodiscard]] cache_owner const& owner() const noexcept MILLPOND_HEAP_LOCKED { return owner_; }

  // Live blocks, from any call.

  void prefetch(address begin) const noexcept MILLPOND_REQUIRES(this) { live_.prefetch(begin); }
  /// Null if none starts there.
  [[nodiscard]] range* find_live(address begin) noexcept MILLPOND_REQUIRES(this) {
    range* const found = live_.find(begin);
    return found == nullptr || found->is_in_quick_list ? nullptr : found;
  }
  void add_live(range& block, std::size_t requested) noexcept MILLPOND_REQUIRES(this) {
    live_.add(block);
    count_as_live(block, requested);
  }
  void remove_live(range& block) noexcept MILLPOND_REQUIRES(this) {
    live_bytes_ -= block.requested;
    live_.remove(live_.find(block.begin));
  }
  /// Keeps the table of live blocks fast. It may need host memory.
  void make_room() MILLPOND_REQUIRES(this) { live_.make_room(); }
  void use_hints(owner_hints& hints) noexcept MILLPOND_REQUIRES(this) { hints_ = &hints; }

  // Inside a call on the stream.

  /// Whether the stream may reuse what it has freed. Any blocking stream may use the legacy
  /// stream's blocks unannounced, so there a fence must come between a free and the block's reuse.
  /// So that one fence serves many frees, some wait in quarantine while other memory serves.
  [[nodiscard]] bool order_reuse() noexcept MILLPOND_REQUIRES(this) {
    if (!fences_before_reuse_ || !has_unfenced()) [[likely]] {
      return true;
    }
    record_fence();
    return !has_unfenced();
  }

  /// Null if the cache cannot serve it alone.
  [[nodiscard]] range* try_allocate(block_shape const& shape, std::size_t requested) noexcept
      MILLPOND_REQUIRES(this) {
    if (fences_before_reuse_) [[unlikely]] {
      return take_fenced_block(shape, requested);
    }
    return take_block(shape, requested);
  }

  /// Returns false, and does nothing, unless the block is live here with no dependencies, and with
  /// that size if one is given.
  [[nodiscard]] bool try_free(address begin, std::optional<std::size_t> requested) noexcept
      MILLPOND_REQUIRES(this) {
    range*& found = live_.find(begin);
    if (found == nullptr || (requested && found->requested != *requested) ||
        found->has_dependencies || found->is_in_quick_list) [[unlikely]] {
      return false;
    }
    range& block = *found;
    live_bytes_ -= block.requested;
    bool const may_need_fence = note_unfenced(block);
    if (fences_before_reuse_ && has_room_in_quarantine(block)) [[unlikely]] {
      quarantine_.push(live_.remove(found));
    } else if (!quick_.keep(block)) {
      idle_.add(live_.remove(found));
    }
    if (may_need_fence) [[unlikely]] {
      fence_if_needed();
    }
    return true;
  }

  /// Frees a block that no cache lists as live any more.
  void add_freed(range& block, bool is_from_another_cache) noexcept MILLPOND_REQUIRES(this);
  /// Also after the stream has been given ranges that are behind its work.
  void record_fence() noexcept MILLPOND_REQUIRES(this);
  [[nodiscard]] bool has_unfenced() const noexcept MILLPOND_REQUIRES(this) {
    return unfenced_.count() != 0;
  }
  [[nodiscard]] bool has_freed() const noexcept MILLPOND_REQUIRES(this) {
    return earlier_frees_ + unfenced_.count() != 0;
  }

  // For the slow path.

  [[nodiscard]] bool has_quarantine() const noexcept MILLPOND_REQUIRES(this) {
    return fences_before_reuse_ && pool_->quarantine_limit != 0;
  }
  [[nodiscard]] free_ranges& idle_ranges() noexcept MILLPOND_REQUIRES(this) { return idle_; }
  /// The same, with the quarantine and the quick lists of one zone, or of both, merged into them.
  free_ranges& idle(std::optional<unsigned> zone = std::nullopt) noexcept MILLPOND_REQUIRES(this);
  /// Takes unused records from `store` if it is low, and gives back a surplus.
  void restock(record_store& store) MILLPOND_REQUIRES(this);
  /// Returns the peak of its live bytes since the last call.
  std::size_t take_peak() noexcept MILLPOND_REQUIRES(this, heap_lock);

  /// It covers all that is idle here and not unfenced. It touches no stream.
  [[nodiscard]] fence const& last_fence() noexcept MILLPOND_REQUIRES(this, heap_lock);
  /// Removes the idle ranges that `last_fence` covers. If others are left, the stream fences sooner
  /// from now on: at its next free, if `is_urgent`.
  [[nodiscard]] range_list take_fenced(std::optional<unsigned> zone, bool is_urgent,
                                       record_store& store) MILLPOND_REQUIRES(this, heap_lock);
  /// Removes the rest, after `take_fenced`.
  [[nodiscard]] range_list take_unfenced() noexcept MILLPOND_REQUIRES(this);
  /// Whether what is idle may pass to another stream with the cache: it is little, and safe for
  /// all.
  [[nodiscard]] bool can_transfer() MILLPOND_REQUIRES(this, heap_lock);
  /// Gives the cache to a stream, once it is empty or `can_transfer`; or, with the same id, tells
  /// it more of the one that it has.
  void assign(cache_owner owner) noexcept MILLPOND_REQUIRES(this, heap_lock);

  /// Calls `visit(range const&)` on each live block.
  template <class Visit>
  void for_each_live(Visit visit) MILLPOND_REQUIRES(this) {
    idle();
    live_.visit(visit);
  }

 private:
  range* take_block(block_shape const& shape, std::size_t requested) noexcept
      MILLPOND_REQUIRES(this) {
    if (range* const kept = quick_.take(shape.size, shape.alignment)) {
      count_as_live(*kept, requested);
      return kept;
    }
    if (records_.count() < free_ranges::records_per_carve || live_.is_crowded()) [[unlikely]] {
      return nullptr;
    }
    range* const block = idle_.take(shape);
    if (block != nullptr) add_live(*block, requested);
    return block;
  }
  range* take_fenced_block(block_shape shape, std::size_t requested) noexcept
      MILLPOND_REQUIRES(this);
  [[nodiscard]] bool has_room_in_quarantine(range const& freed) const noexcept
      MILLPOND_REQUIRES(this) {
    constexpr std::size_t most_blocks = 64;  // the call that ends it merges them all
    return quarantine_.count() < most_blocks &&
           quarantine_.bytes() + freed.size <= pool_->quarantine_limit;
  }

  void count_as_live(range& block, std::size_t requested) noexcept MILLPOND_REQUIRES(this) {
    block.requested = requested;
    live_bytes_ += requested;
    peak_live_bytes_ = std::max<std::size_t>(peak_live_bytes_, live_bytes_);
    if (hints_ != nullptr) [[unlikely]] {
      hints_->at(block.begin).store(this, std::memory_order_release);
    }
  }

  /// Returns whether to call `fence_if_needed`.
  bool note_unfenced(range const& block) noexcept MILLPOND_REQUIRES(this) {
    unfenced_.add(block.begin, block.size);
    unfenced_bytes_ += block.size;
    return unfenced_bytes_ > allowance_ || unfenced_.is_full();
  }
  void fence_if_needed() noexcept MILLPOND_REQUIRES(this);
  void forget_unfenced() noexcept MILLPOND_REQUIRES(this);
  void set_allowance(std::size_t allowance) noexcept MILLPOND_REQUIRES(this);

  biased_lock lock_;
  bool fences_before_reuse_ MILLPOND_GUARDED_BY(this) = false;
  relaxed<stream_id> id_{no_stream_id};
  relaxed<std::size_t> live_bytes_;
  std::size_t peak_live_bytes_ MILLPOND_GUARDED_BY(this) = 0;
  std::size_t unfenced_bytes_ MILLPOND_GUARDED_BY(this) = 0;  // an upper bound
  std::size_t allowance_ MILLPOND_GUARDED_BY(this) = 0;
  owner_hints* hints_ MILLPOND_GUARDED_BY(this) = nullptr;
  record_list records_ MILLPOND_GUARDED_BY(this);
  live_blocks live_ MILLPOND_GUARDED_BY(this);
  shared_counts* pool_;
  std::atomic<stream_cache*> last_source_{this};
  std::atomic<stream_cache*> newer_{nullptr};
  free_ranges idle_ MILLPOND_GUARDED_BY(this);
  quick_lists quick_ MILLPOND_GUARDED_BY(this);
  range_list quarantine_ MILLPOND_GUARDED_BY(this);  // each has an entry in `unfenced_`

  cache_owner owner_;  // written under both locks, and read under either
  history past_ MILLPOND_GUARDED_BY(heap_lock);
  fence last_fence_ MILLPOND_GUARDED_BY(this);
  std::size_t earlier_frees_ MILLPOND_GUARDED_BY(this) = 0;
  std::size_t bytes_from_others_ MILLPOND_GUARDED_BY(this) = 0;  // among the unfenced
  std::size_t charged_ MILLPOND_GUARDED_BY(this) = 0;            // its part of `pool_->allowances`
  unfenced_frees unfenced_ MILLPOND_GUARDED_BY(this);
};

class MILLPOND_SCOPED_CAPABILITY cache_lock : non_copyable {
 public:
  explicit cache_lock(stream_cache& cache) noexcept MILLPOND_ACQUIRE(cache) : cache_{cache} {
    cache.lock();
  }
  ~cache_lock() MILLPOND_RELEASE() { cache_.unlock(); }

 private:
  stream_cache& cache_;
};

}  // namespace millpond::detail

#pragma once

#include "core/relaxed.hpp"
#include "core/spin_lock.hpp"
#include "ordering/fence.hpp"
#include "ordering/timeline.hpp"
#include "ordering/unfenced_frees.hpp"
#include "placement/free_ranges.hpp"
#include "placement/live_blocks.hpp"
#include "placement/quick_lists.hpp"
#include "placement/records.hpp"

#include <millpond/core/share_count.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <optional>

namespace millpond::detail {

/// One stream's part of a pool: the ranges that it may reuse with no fence, and the records of the
/// blocks that it allocated. Everything needs its lock, but for a glance at the `relaxed` members.
/// A lane lasts as long as the pool, and passes to a new stream with its live blocks still in it.
class alignas(cache_line) lane {
 public:
  static constexpr stream_id unbound = ~stream_id{0};

  /// `pool_reserved` scales what a raw stream may hold unfenced.
  lane(holder_tag tag, relaxed<std::size_t> const& pool_reserved)
      : idle{tag, spares}, pool_reserved_{&pool_reserved} {}

  /// Null if the lane cannot serve it alone.
  [[nodiscard]] range* try_allocate(block_shape const& shape, std::size_t requested) noexcept {
    if (range* const spare = quick_.take(shape.size, shape.alignment)) {
      count_as_live(*spare, requested);
      return spare;
    }
    range* const found = idle.find_quickly(shape);
    if (found == nullptr || spares.count() < free_ranges::records_per_carve || live.is_crowded())
        [[unlikely]] {
      return nullptr;
    }
    range& block = idle.carve(*found, align_up(found->begin, shape.alignment), shape.size);
    remember(block, requested);
    return &block;
  }

  /// Frees a block inside a call on the lane's stream. Returns false, and does nothing, unless it
  /// is live here with that size and no claims.
  [[nodiscard]] bool try_free(address begin, std::size_t requested) noexcept {
    range*& found = live.find(begin);
    if (found == nullptr || found->requested != requested || found->has_claims || found->is_spare)
        [[unlikely]] {
      return false;
    }
    range& block = *found;
    live_bytes -= requested;
    count_free(block);
    if (!quick_.keep(block)) idle.add(live.remove(found));
    return true;
  }

  /// What points to the live block at `begin`, or null.
  [[nodiscard]] range** find_live(address begin) noexcept {
    range*& found = live.find(begin);
    return found == nullptr || found->is_spare ? nullptr : &found;
  }
  /// Makes `idle` hold all that the lane has free in one zone, or in both.
  void merge_spares(std::optional<unsigned> zone = std::nullopt) noexcept;

  void remember(range& block, std::size_t requested) noexcept {
    live.add(block);
    count_as_live(block, requested);
  }
  /// Takes what `find_live` points to.
  range& forget(range*& found) noexcept {
    live_bytes -= found->requested;
    return live.remove(found);
  }

  /// Takes a block that was just freed on the lane's stream, inside that call.
  void take_freed(range& block) noexcept {
    count_free(block);
    idle.add(block);
  }

  [[nodiscard]] bool frees_for_others() const noexcept {
    return last_source.load(std::memory_order_relaxed) != this;
  }

  /// Whether what is idle may pass to another stream with the lane: it is little, and no work is
  /// pending on it.
  [[nodiscard]] bool can_bequeath() const;
  /// Gives the lane to a stream, once it is drained or `can_bequeath`; or tells it that its raw
  /// stream is a known one.
  void bind(timeline stream) noexcept;
  [[nodiscard]] timeline const& stream() const noexcept { return stream_; }

  /// Inside a call on the stream: a fence after all that is idle here. Empty if the legacy stream
  /// cannot be used now.
  [[nodiscard]] std::optional<fence> fence_in_call();
  /// Inside a call on the stream, after it has been given ranges that are behind its work.
  void note_inherited() noexcept;

  /// Removes the idle ranges that a fence covers or can cover, into `taken`, and returns that fence
  /// if it exists yet. What a raw stream has freed since its last fence stays. Both zones are
  /// asked for only when memory is short.
  [[nodiscard]] std::optional<fence> surrender(std::optional<unsigned> zone, range_list& taken,
                                               record_store& records);

  spin_lock lock;
  relaxed<stream_id> id{unbound};
  relaxed<std::size_t> live_bytes;
  std::size_t peak_live_bytes = 0;  ///< Since the pool last added the peaks up.
  relaxed<std::size_t> frees;
  spare_records spares;
  live_blocks live;
  /// Where the last block that it freed for another lane was found. Needs no lock.
  std::atomic<lane*> last_source{this};
  lane* older = nullptr;  ///< The lane added before it. Never changes.
  free_ranges idle;

  // Under the pool's mutex.
  std::size_t calls_under_way = 0;  ///< Slow calls that have let go of the locks for a while.
  std::size_t last_slow_call = 0;
  std::size_t most_live_bytes = 0;  ///< The highest peak that the pool has added up.
  address growth_point = 0;         ///< Where the small pages last mapped for it end.
  address draw_point = 0;           ///< Where what it last drew from the pool ends.
  std::size_t bytes_drawn = 0;      ///< From the pool, since it was last made to surrender.

 private:
  void count_as_live(range& block, std::size_t requested) noexcept {
    block.requested = requested;
    live_bytes += requested;
    peak_live_bytes = std::max<std::size_t>(peak_live_bytes, live_bytes);
  }
  void count_free(range const& block) noexcept {
    frees += 1;
    if (is_raw_ && unfenced_.add(block.begin, block.size)) [[unlikely]] {
      fence_or_mark_all();
    }
  }
  void fence_or_mark_all() noexcept;

  relaxed<std::size_t> const* pool_reserved_;
  timeline stream_;
  fence last_fence_;  // of a raw stream: covers what is idle and not in `unfenced_`
  bool is_raw_ = false;
  quick_lists quick_;
  unfenced_frees unfenced_;
};

}  // namespace millpond::detail

#pragma once

#include "placement/free_ranges.hpp"

#include <millpond/core/units.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>

// The engine's budgets, on plain numbers. Sizes are in bytes.
namespace millpond::detail {

/// What a stream knows when it has just recorded a fence.
struct allowance_facts {
  std::size_t allowance = 0;       ///< So far.
  std::size_t new_frees = 0;       ///< Since its last fence.
  std::size_t earlier_frees = 0;   ///< Before that.
  bool frees_for_others = false;   ///< Most of those bytes were other streams' blocks.
  bool is_alone = false;           ///< No other stream has a cache.
  std::size_t peak_live = 0;       ///< Of the pool.
  std::size_t held_by_others = 0;  ///< The rest of the pool's unfenced memory and allowances.
};

/// The most that a pool's streams may leave unfenced together. Any of them may fall silent for
/// good.
[[nodiscard]] std::size_t unfenced_limit(std::size_t peak_live) noexcept;

/// How much a stream may free before its next fence. That starts at nothing and grows with use, so
/// a brief stream leaves nothing unfenced and a busy one records rarely.
[[nodiscard]] std::size_t next_allowance(allowance_facts const& stream) noexcept;

/// Whether a pool holds so much more than it has needed that it must reuse memory before it grows,
/// whatever time that takes.
[[nodiscard]] bool is_oversized(std::size_t reserved, std::size_t request,
                                std::size_t peak_live) noexcept;

/// Whether growth would take a pool so far past its peak that idle pages should serve instead.
[[nodiscard]] bool is_wasteful(std::size_t reserved, std::size_t request,
                               std::size_t peak_live) noexcept;

/// Turns a running count of frees into tokens, one for each `FreesEach`.
template <std::size_t FreesEach>
class token_source {
 public:
  [[nodiscard]] std::size_t take(std::size_t total_frees) noexcept {
    std::size_t const earned = total_frees / FreesEach;
    return earned - std::exchange(taken_, earned);
  }

 private:
  std::size_t taken_ = 0;
};

/// One zone of another stream's cache.
struct cache_figures {
  std::size_t idle = 0;
  std::size_t idle_ranges = 0;
  std::size_t live = 0;  ///< In both zones.
  bool frees_for_others = false;
  bool has_ended = false;
};

/// Decides when a stream that lacks memory flushes the caches of others, while memory is not short.
/// A flush costs time, and mixes the streams' ranges so that their threads share cache lines. So a
/// cache is flushed when its ranges are large for the pool or, as often as frees pay for, when it
/// holds far more than it uses.
class flush_budget {
 public:
  void earn(std::size_t total_frees) noexcept;
  /// A yes may spend a token.
  [[nodiscard]] bool should_flush(cache_figures const& cache, std::size_t reserved) noexcept;
  /// Takes whether the streams just flushed were still at work. Returns whether they have been idle
  /// for many flushes, as streams that take turns are.
  [[nodiscard]] bool streams_take_turns(bool overlapped) noexcept;

 private:
  static constexpr std::size_t most_tokens = 128;

  token_source<256> source_;
  std::size_t tokens_ = most_tokens;
  unsigned idle_flushes_needed_ = 0;
};

/// Decides between moving idle pages and growing, while memory is not short.
///
/// Both cost about the same once, but a layout that keeps shifting would pay for moves for ever. So
/// the pool grows freely while it wastes little, and otherwise moves a page for each token. A new
/// page earns one, and so do frees, slowly enough that moves stay a small part of their time. Once
/// it `is_wasteful`, it moves any number for a request that `may_move_freely`.
class move_budget {
 public:
  struct plan {
    std::size_t pages_to_move;
    std::size_t bytes_to_create;  ///< So much is better created, whatever may be moved.
  };

  /// `peak_live` includes the request.
  [[nodiscard]] plan plan_for(bool may_move_freely, std::size_t request, std::size_t reserved,
                              std::size_t peak_live, std::size_t total_frees) noexcept;
  void settle(std::size_t pages_created, std::size_t pages_moved) noexcept;

 private:
  token_source<4096> source_;
  std::size_t tokens_ = 0;
};

/// Blocks of up to half this size share a page of about this size.
inline constexpr std::size_t shared_page = 20_MiB;
/// Long copies run at nearly full speed on pages from this size up.
inline constexpr std::size_t large_page = 16_MiB;

/// What a pool knows when it makes pages.
struct page_facts {
  [[nodiscard]] std::size_t room() const noexcept { return limit - std::min(limit, reserved); }

  std::size_t grain;
  std::size_t limit;  ///< Its cap, or what others leave of the device.
  std::size_t reserved = 0;
  std::size_t peak_live = 0;
};

/// The sizes of the pages to make for a block. A page costs about the same to map whatever its
/// size, but each gap between blocks can waste one, and a block that outlives its neighbours keeps
/// each page that it touches. So pages follow the blocks where room is plentiful, and are a small
/// share of the limit where it is not.
struct page_sizes {
  [[nodiscard]] static page_sizes choose(block_shape const& shape, page_facts const& pool) noexcept;

  std::size_t least;
  std::size_t most;
  std::size_t least_if_fresh;  ///< For a block that has no idle memory in it.
  bool keeps_blocks_apart = false;
};

inline constexpr std::size_t least_quarantine = 256_KiB;
/// How much the legacy stream may leave unused, so that one fence covers many frees. That loosens
/// the packing, so it is little where room is scarce.
[[nodiscard]] std::size_t quarantine_limit(page_facts const& pool) noexcept;

/// How much of the `share` of a device that others leave it a pool should leave to them in turn.
[[nodiscard]] std::size_t room_for_others(std::size_t share) noexcept;

/// The addresses to reserve for a zone that has used up all but one request of `needed`. Ranges
/// merge only within a reservation, so each is far larger than the last.
[[nodiscard]] std::size_t region_size(std::size_t needed, std::size_t pool_limit,
                                      std::size_t address_limit) noexcept;

}  // namespace millpond::detail

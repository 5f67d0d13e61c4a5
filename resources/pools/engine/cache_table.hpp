#pragma once

#include "pools/engine/stream_cache.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

/// A pool's stream caches, and the ways to find one at a cost that does not grow with their number.
class cache_table {
 public:
  using cache_span = std::span<std::unique_ptr<stream_cache> const>;

  explicit cache_table(std::unique_ptr<stream_cache> streamless);

  /// Probably the cache of `id`: check its id, under its lock.
  [[nodiscard]] stream_cache& guess(stream_id id) const noexcept {
    return *guesses_[id % guesses_.size()].load(std::memory_order_acquire);
  }
  /// Probably the cache of a raw stream, found with no driver call; or null.
  [[nodiscard]] stream_cache* hint(cudaStream_t handle) const noexcept {
    handle_hint const& entry = hints_[address_hash(address_of(handle), hint_bits)];
    if (entry.handle.load(std::memory_order_relaxed) != handle) return nullptr;
    return entry.cache.load(std::memory_order_acquire);
  }
  /// The cache of the synchronous calls. What is idle in it has no work pending.
  [[nodiscard]] stream_cache& streamless() const noexcept { return *streamless_; }

  /// Calls `visit(stream_cache&, range&)` on the live block at `begin`, with its cache locked, and
  /// returns whether there is one. `asker` remembers where to look first. No cache's lock is held.
  template <class Visit>
  bool visit_live_block(address begin, stream_cache& asker, Visit visit) const {
    std::atomic<stream_cache*>& last_source = asker.last_source();
    auto const has_it = [&](stream_cache* candidate) {
      if (candidate == nullptr || candidate->live_bytes() == 0) return false;
      cache_lock const lock{*candidate};
      range* const found = candidate->find_live(begin);
      if (found != nullptr) visit(*candidate, *found);
      return found != nullptr;
    };
    if (has_it(last_source.load(std::memory_order_acquire))) return true;
    owner_hints* const hints = shared_owner_hints_.load(std::memory_order_acquire);
    stream_cache* found = hints != nullptr ? hints->at(begin).load() : nullptr;
    for (stream_cache* next = streamless_; !has_it(found); next = next->newer()) {
      if (next == nullptr) return false;
      found = next;
    }
    last_source.store(found, std::memory_order_release);
    return true;
  }

  [[nodiscard]] cache_span all() const noexcept MILLPOND_HEAP_LOCKED { return caches_; }
  /// All of them while they are few, and otherwise the next few in turn.
  [[nodiscard]] cache_span next_window() noexcept MILLPOND_HEAP_LOCKED;

  [[nodiscard]] stream_cache* find(stream_id id) const noexcept MILLPOND_HEAP_LOCKED;
  /// A cache for a new stream: that of one which has ended or, among very many, of one that has
  /// probably ended. Null if a new one should be added.
  [[nodiscard]] stream_cache* find_reusable(cache_owner const& newcomer) noexcept
      MILLPOND_HEAP_LOCKED;
  void add(std::unique_ptr<stream_cache> added, cache_owner owner) MILLPOND_HEAP_LOCKED;
  void reassign(stream_cache& cache, cache_owner owner) noexcept
      MILLPOND_REQUIRES(heap_lock, cache);
  /// Makes `used` the guess for its id, the hint for `stream`, and the last to be reused.
  void note_use(stream_cache& used, stream_ref stream) noexcept MILLPOND_HEAP_LOCKED;

 private:
  static constexpr unsigned hint_bits = 8;

  struct handle_hint {
    std::atomic<cudaStream_t> handle{nullptr};
    std::atomic<stream_cache*> cache{nullptr};
  };

  std::array<std::atomic<stream_cache*>, 1024> guesses_;
  std::array<handle_hint, 1U << hint_bits> hints_;  // of raw streams
  stream_cache* streamless_;
  std::atomic<owner_hints*> shared_owner_hints_{nullptr};

  std::vector<std::unique_ptr<stream_cache>> caches_ MILLPOND_GUARDED_BY(heap_lock);
  std::unordered_map<stream_id, stream_cache*> by_id_ MILLPOND_GUARDED_BY(heap_lock);
  std::unique_ptr<owner_hints> owner_hints_ MILLPOND_GUARDED_BY(heap_lock);
  std::size_t window_start_ MILLPOND_GUARDED_BY(heap_lock) = 0;
  std::size_t slow_calls_ MILLPOND_GUARDED_BY(heap_lock) = 0;
};

}  // namespace millpond::detail

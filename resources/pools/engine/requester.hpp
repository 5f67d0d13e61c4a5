#pragma once

#include "pools/engine/central_heap.hpp"

#include <absl/cleanup/cleanup.h>

#include <memory>
#include <optional>
#include <utility>

namespace millpond::detail {

/// The stream that a slow call serves. It holds the heap's mutex and, outside a capture, the lock
/// of the stream's cache.
class MILLPOND_SCOPED_CAPABILITY requester : non_copyable {
 public:
  /// For a stream that is not capturing.
  requester(central_heap& heap, stream_ref stream, stream_id id) MILLPOND_ACQUIRE(heap_lock);
  requester(central_heap& heap, examined_stream const& capturing) MILLPOND_ACQUIRE(heap_lock);
  ~requester() MILLPOND_RELEASE();

  [[nodiscard]] central_heap& heap() const noexcept { return *heap_; }
  /// What the stream may reuse at once.
  [[nodiscard]] free_ranges& own() const noexcept { return *own_; }
  /// Exactly one of these two is null.
  [[nodiscard]] stream_cache* cache() const noexcept { return cache_; }
  [[nodiscard]] capture const* graph() const noexcept {
    return in_capture_ ? &in_capture_->graph : nullptr;
  }

  /// Whether the stream is a framework's.
  [[nodiscard]] bool keeps_frees() const noexcept { return keeps_frees_; }
  /// The stream, if it can be fenced and made to wait now.
  [[nodiscard]] std::optional<device_stream> usable_stream() const noexcept MILLPOND_HEAP_LOCKED;
  /// Makes `own()` hold the cache's quick lists too, of one zone or of both.
  void merge_quick_lists(std::optional<unsigned> zone = std::nullopt) const noexcept;
  /// After `own()` has been given ranges that are behind the stream's work.
  void note_inherited() const noexcept;
  /// Fences what the stream has freed in one zone, or in both, and flushes it.
  void flush_own(std::optional<unsigned> zone) const MILLPOND_HEAP_LOCKED;
  /// Makes sure of the records for a few splits in `own()` and in the heap's own sets.
  void restock() const MILLPOND_HEAP_LOCKED;

  /// Runs `work` with no lock held. Anything in the pool may have changed afterwards.
  template <class Work>
  void unlocked(Work&& work) MILLPOND_HEAP_LOCKED {
    release_locks();
    absl::Cleanup const back = [this] { retake_locks(); };
    std::forward<Work>(work)();
  }

 private:
  void release_locks() noexcept;
  void retake_locks() noexcept;

  central_heap* heap_;
  heap_guard guard_;
  stream_cache* cache_ = nullptr;
  std::shared_ptr<capture_cache> in_capture_;
  free_ranges* own_ = nullptr;
  bool keeps_frees_;
};

}  // namespace millpond::detail

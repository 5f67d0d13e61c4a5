#pragma once

#include "ordering/synchronize_hook.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/central_heap.hpp"

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>

namespace millpond::detail {

/// Gives idle memory back while a pool holds more than it should keep. It never waits for a stream,
/// so memory that is behind pending work goes at a later call. No lock is held by its callers.
class surplus : non_copyable {
 public:
  surplus(central_heap& heap, backing& source) noexcept : heap_{&heap}, source_{&source} {}
  ~surplus() = default;

  /// Inside a free of `bytes` on a stream whose id is `id`, or zero.
  void after_free(stream_ref stream, stream_id id, std::size_t bytes) noexcept;
  /// From any call. It leaves chunks alone, as their upstream may be a user's.
  void release_finished() noexcept;

 private:
  void release(requester& call) MILLPOND_HEAP_LOCKED;

  central_heap* heap_;
  backing* source_;
  std::atomic<std::size_t> bytes_freed_{0};  // since the last try
  std::once_flag has_hook_;
  std::optional<synchronize_hook> hook_;
};

}  // namespace millpond::detail

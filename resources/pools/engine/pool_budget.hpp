#pragma once

#include "pools/engine/heap_lock.hpp"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>

namespace millpond::detail {

/// What the engines of one pool share, since it has one for each tag: the cap, what they hold under
/// it together, and the mutex of their heaps.
struct pool_budget {
  explicit pool_budget(std::optional<std::size_t> most) noexcept : max_size{most}, cap{most} {}

  void add(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED {
    reserved += bytes;
    peak_reserved = std::max(peak_reserved, reserved);
  }

  std::optional<std::size_t> const max_size;
  std::mutex mutex;
  std::optional<std::size_t> cap MILLPOND_GUARDED_BY(heap_lock);
  std::size_t reserved MILLPOND_GUARDED_BY(heap_lock) = 0;  ///< Without the pages that are asleep.
  std::size_t peak_reserved MILLPOND_GUARDED_BY(heap_lock) = 0;
};

}  // namespace millpond::detail

#pragma once

#include "core/relaxed.hpp"
#include "pools/engine/heap_lock.hpp"

#include <millpond/core/share_count.hpp>
#include <millpond/core/units.hpp>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>

namespace millpond::detail {

/// What the engines of one pool share, since it has one for each tag: the limits, what they hold
/// under them together, and the mutex of their heaps.
struct pool_budget {
  pool_budget(std::optional<std::size_t> most, std::optional<std::size_t> kept) noexcept
      : max_size{most}, keep{kept.value_or(max_request)}, cap{most} {}

  void add(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED {
    reserved += bytes;
    peak_reserved = std::max(peak_reserved, reserved);
    update();
  }
  void remove(std::size_t bytes) noexcept MILLPOND_HEAP_LOCKED {
    reserved -= bytes;
    update();
  }
  /// After a change of `initial_size` or `fair_share`.
  void update() noexcept MILLPOND_HEAP_LOCKED {
    if (has_surplus != (surplus() != 0)) has_surplus = !has_surplus;
  }

  /// What it should give back as soon as that is idle.
  [[nodiscard]] std::size_t surplus() const noexcept MILLPOND_HEAP_LOCKED {
    return reserved - std::min(reserved, std::max(initial_size, std::min(keep, fair_share)));
  }
  /// Whether so much more would take the last of the device.
  [[nodiscard]] bool crowds_device(std::size_t added) const noexcept MILLPOND_HEAP_LOCKED {
    return reserved + added > fair_share;
  }

  relaxed<bool> has_surplus;  ///< Each free reads it, with no lock.
  std::optional<std::size_t> const max_size;
  std::size_t const keep;
  alignas(cache_line) std::mutex mutex;
  std::optional<std::size_t> cap MILLPOND_GUARDED_BY(heap_lock);
  std::size_t initial_size MILLPOND_GUARDED_BY(heap_lock) = 0;
  /// What it can hold of the device and still leave room for other libraries.
  std::size_t fair_share MILLPOND_GUARDED_BY(heap_lock) = max_request;
  std::size_t reserved MILLPOND_GUARDED_BY(heap_lock) = 0;  ///< Without the pages that are asleep.
  std::size_t peak_reserved MILLPOND_GUARDED_BY(heap_lock) = 0;
};

}  // namespace millpond::detail

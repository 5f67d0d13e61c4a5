#pragma once

#include "core/device_set.hpp"

#include <millpond/core/device_wait.hpp>
#include <millpond/core/units.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

// The process's calls of `wait_for_device` are numbered, so that one resource's wait serves all.
namespace millpond::detail {

[[nodiscard]] std::uint64_t device_waits_begun() noexcept;
/// A number that changes whenever an answer of `has_waited_since` may have.
[[nodiscard]] std::uint64_t device_wait_progress() noexcept;
/// Whether each device has been waited for since `device_waits_begun` gave `begun`.
[[nodiscard]] bool has_waited_since(std::uint64_t begun, device_set devices) noexcept;

/// Whether so much freed memory is unfenced that a resource counts as short: it waits for the
/// device rather than grow. A pool's streams never leave this much while they can record fences.
[[nodiscard]] constexpr bool is_too_much_unfenced(std::size_t unfenced,
                                                  std::size_t peak_live) noexcept {
  return unfenced > std::max(64_MiB, peak_live);
}

}  // namespace millpond::detail

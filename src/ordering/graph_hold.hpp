#pragma once

#include "core/relaxed.hpp"
#include "driver/driver.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace millpond::detail {

/// The claim of a graph, or of a group of them, on the memory that they use. It starts with one
/// claim, and once the last is dropped it is released for good.
class graph_hold {
 public:
  /// False if it is already released.
  [[nodiscard]] bool add_claim() noexcept;
  /// Safe in CUDA's callbacks.
  void drop_claim() noexcept;

  [[nodiscard]] bool is_released() const noexcept {
    return claims_.load(std::memory_order_acquire) == 0;
  }
  /// Runs `action` after the release, on a thread that may call CUDA. False, and `action` is not
  /// kept, if that is already past.
  [[nodiscard]] bool when_released(std::function<void()> action);

  /// The id of the latest capture that has taken a claim.
  [[nodiscard]] capture_id newest_capture() const noexcept { return newest_capture_; }
  /// Calls to this do not overlap.
  void note_capture(capture_id id) noexcept { newest_capture_ = std::max(id, newest_capture()); }

  /// Rises after each release in the process, so that a holder of many need not ask each.
  [[nodiscard]] static std::uint64_t releases() noexcept;

 private:
  std::mutex mutex_;
  std::atomic<std::size_t> claims_{1};
  relaxed<capture_id> newest_capture_;
  std::vector<std::function<void()>> actions_;
};

using graph_hold_ptr = std::shared_ptr<graph_hold>;

}  // namespace millpond::detail

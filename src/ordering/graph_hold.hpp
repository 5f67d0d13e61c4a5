#pragma once

#include "core/relaxed.hpp"
#include "driver/driver.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace millpond::detail {

/// Keeps memory from reuse while a graph, or any of a group of them, can run. It starts with one
/// reference, and once the last is dropped it is released for good.
class graph_hold {
 public:
  /// False if it is already released.
  [[nodiscard]] bool retain() noexcept;
  /// Safe in CUDA's callbacks.
  void release() noexcept;

  [[nodiscard]] bool is_released() const noexcept {
    return references_.load(std::memory_order_acquire) == 0;
  }
  /// Runs `action` after the release, on a thread that may call CUDA. False, and `action` is not
  /// kept, if that is already past.
  [[nodiscard]] bool when_released(std::function<void()> action);

  /// The id of the latest capture that has retained it.
  [[nodiscard]] capture_id newest_capture() const noexcept { return newest_capture_; }
  /// Calls to this do not overlap.
  void note_capture(capture_id id) noexcept { newest_capture_ = std::max(id, newest_capture()); }

 private:
  std::mutex mutex_;
  std::atomic<std::size_t> references_{1};
  relaxed<capture_id> newest_capture_;
  std::vector<std::function<void()>> actions_;
};

using graph_hold_ptr = std::shared_ptr<graph_hold>;

}  // namespace millpond::detail

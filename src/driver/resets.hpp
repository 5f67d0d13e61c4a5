#pragma once

#include "driver/driver.hpp"

#include <atomic>

namespace millpond::detail {

/// CUDA_ERROR_CONTEXT_IS_DESTROYED
inline constexpr int lost_in_reset_code = 709;

/// For a driver: a device may have been reset. Safe on CUDA's own threads.
void suspect_reset() noexcept;
/// Set for good by that. Cleared in the child of a fork, which cannot ask.
extern std::atomic<bool> is_reset_suspected;

/// As `driver::generation_of`, for a hot path: it asks only once a reset has been suspected.
[[nodiscard]] inline context_generation quick_generation_of(int device) {
  return is_reset_suspected.load(std::memory_order_acquire) ? active_driver().generation_of(device)
                                                            : 0;
}

/// Has `listener` called when the device may have gone from under the library: at a reset, and in
/// the child of a fork. It may take no lock. Replaces the one before.
void on_device_loss(void (*listener)() noexcept) noexcept;
void announce_device_loss() noexcept;

/// When something that a reset destroys was made: a stream, a kernel, plain or pinned memory.
class generation_stamp {
 public:
  explicit generation_stamp(int device)
      : device_{device}, generation_{active_driver().generation_of(device)} {}

  /// For a hot path.
  [[nodiscard]] bool is_known_to_be_over() const {
    return quick_generation_of(device_) > generation_;
  }
  [[nodiscard]] bool is_over() const {
    return active_driver().generation_of(device_) != generation_;
  }

 private:
  int device_;
  context_generation generation_;
};

}  // namespace millpond::detail

#pragma once

#include "driver/driver.hpp"

#include <array>
#include <atomic>

namespace millpond::detail {

/// CUDA_ERROR_CONTEXT_IS_DESTROYED
inline constexpr int lost_in_reset_code = 709;

inline constexpr int max_devices = 64;
extern std::array<std::atomic<era>, max_devices> noticed_eras;

/// What `driver::era_of` last found, or CUDA has announced since. It makes no call.
[[nodiscard]] inline era noticed_era(int device) noexcept {
  return noticed_eras[device].load(std::memory_order_acquire);
}

/// For a driver: a reset has ended that era. Safe in CUDA's callbacks, and when repeated.
void note_reset(int device, era ended) noexcept;

/// Has `listener` called when the device goes from under the library: at each reset, and in the
/// child of a fork. It may take no lock. Replaces the one before.
void on_device_loss(void (*listener)() noexcept) noexcept;
void announce_device_loss() noexcept;

/// When something that a reset destroys was made: a stream, a kernel, plain or pinned memory.
class era_stamp {
 public:
  explicit era_stamp(int device) : device_{device}, era_{active_driver().era_of(device)} {}

  /// Makes no driver call.
  [[nodiscard]] bool is_known_to_be_over() const noexcept { return noticed_era(device_) != era_; }
  [[nodiscard]] bool is_over() const { return active_driver().era_of(device_) != era_; }

 private:
  int device_;
  era era_;
};

}  // namespace millpond::detail

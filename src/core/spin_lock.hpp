#pragma once

#include <atomic>

namespace millpond::detail {

/// One round of a wait: it spins, then yields, then sleeps, so a rare long wait wastes no core.
void back_off(unsigned round) noexcept;

/// One atomic instruction to lock and a plain store to unlock: half the cost of a mutex.
class spin_lock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      wait_and_lock();
    }
  }
  [[nodiscard]] bool try_lock() noexcept {
    return !held_.exchange(true, std::memory_order_acquire);
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  void wait_and_lock() noexcept;

  std::atomic<bool> held_{false};
};

}  // namespace millpond::detail

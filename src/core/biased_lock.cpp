#include "core/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <utility>

namespace millpond::detail {
namespace {

/// So many turns save about as much time as it takes to end a bias.
constexpr unsigned turns_for_bias = 4096;

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

std::atomic<bool>& has_membarrier() noexcept {
  static std::atomic<bool> works{membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)};
  return works;
}

}  // namespace

// To register can take milliseconds, which should not fall in a call that takes the lock.
biased_lock::biased_lock() noexcept { has_membarrier(); }

void biased_lock::change_bias() noexcept {
  void const* const self = __builtin_thread_pointer();
  turns_until_bias_ = turns_for_bias;
  if (std::exchange(last_holder_, self) != self) {
    if (biased_to_.load(std::memory_order_relaxed) != nullptr) end_bias();
  } else if ((favoured_ == nullptr || favoured_ == self) && has_membarrier()) {
    favoured_ = self;
    biased_to_.store(self, std::memory_order_relaxed);
  }
}

void biased_lock::end_bias() noexcept {
  biased_to_.store(nullptr, std::memory_order_seq_cst);
  // After this, the favoured thread either sees that store or is seen to hold the lock.
  if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    // A sandbox has forbidden the call since. A store is seen by all long before this ends.
    has_membarrier() = false;
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
  for (unsigned round = 0; is_held_by_bias_.load(std::memory_order_acquire); ++round) {
    back_off(round);
  }
}

}  // namespace millpond::detail

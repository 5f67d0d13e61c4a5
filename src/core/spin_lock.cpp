#include "core/spin_lock.hpp"

#include <chrono>
#include <thread>

namespace millpond::detail {
namespace {

constexpr unsigned spinning_rounds = 8;
constexpr unsigned yielding_rounds = 64;
constexpr std::chrono::microseconds nap{50};

void relax() noexcept {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void back_off(unsigned round) noexcept {
  if (round < spinning_rounds) {
    for (unsigned spin = 0; spin < 2U << round; ++spin) relax();
  } else if (round < yielding_rounds) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(nap);
  }
}

void spin_lock::wait_and_lock() noexcept {
  for (unsigned round = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++round) {
    back_off(round);
  }
}

}  // namespace millpond::detail

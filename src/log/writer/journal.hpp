#pragma once

#include "core/spin_lock.hpp"
#include "log/writer/call.hpp"

#include <millpond/core/share_count.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

namespace millpond::detail {

/// Collects calls from many threads with nothing shared between them but the clock, whose stamps
/// put a call after every call that happened before it.
class journal {
 public:
  using runs = std::array<std::vector<logged_call>, thread_slot_count>;

  journal();

  [[nodiscard]] static std::int64_t now() noexcept {
    return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
  }

  /// Stamps the call, and returns how many the thread's lane now holds.
  std::size_t append(logged_call const& call) {
    std::uint32_t const index = thread_slot();
    if ((used_lanes_.load(std::memory_order_acquire) >> index & 1U) == 0) [[unlikely]] {
      used_lanes_.fetch_or(1U << index);
    }
    lane& own = lanes_[index];
    std::scoped_lock const lock{own.lock};
    std::int64_t const stamp = now();
    own.calls.emplace_back(call).stamp = stamp;
    while (is_clock_coarse_ && now() == stamp) {
    }  // so that no later call has the same stamp
    return own.calls.size();
  }

  /// Moves every call so far into `storage`, and lists them in order. One thread at a time.
  void take(runs& storage, std::vector<logged_call const*>& in_order);

 private:
  static_assert(thread_slot_count <= 32);

  struct alignas(2 * cache_line) lane {
    spin_lock lock;
    std::vector<logged_call> calls;
  };

  std::array<lane, thread_slot_count> lanes_;
  std::atomic<std::uint32_t> used_lanes_{0};
  bool is_clock_coarse_ = false;
};

}  // namespace millpond::detail

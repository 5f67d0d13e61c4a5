#pragma once

#include "core/thread_shards.hpp"
#include "log/writer/call.hpp"

#include <millpond/core/share_count.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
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

  /// Stamps the call, and returns how many the thread's shard now holds.
  std::size_t append(logged_call const& call) {
    return shards_.with_own([&](shard& own) {
      std::int64_t const stamp = now();
      own.calls.emplace_back(call).stamp = stamp;
      while (is_clock_coarse_ && now() == stamp) {
      }  // so that no later call has the same stamp
      return own.calls.size();
    });
  }

  /// Moves every call so far into `storage`, and lists them in order. One thread at a time.
  void take(runs& storage, std::vector<logged_call const*>& in_order);

 private:
  struct shard {
    std::vector<logged_call> calls;
  };

  thread_shards<shard> shards_;
  bool is_clock_coarse_ = false;
};

}  // namespace millpond::detail

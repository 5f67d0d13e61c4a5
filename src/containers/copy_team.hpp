#pragma once

#include "core/non_copyable.hpp"

#include <millpond/core/share_count.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

namespace millpond::detail {

enum class store_kind : bool {
  cached,
  /// Non-temporal stores. A device reads data that is in the CPU's caches at half its usual speed.
  streaming,
};

/// A `memcpy` shared among the calling thread and helpers that end with this object. One core
/// copies at a fraction of the speed of the link to the device.
class copy_team : non_copyable {
 public:
  /// Uses fewer helpers if the system refuses a thread.
  copy_team(std::size_t helpers, store_kind stores);
  ~copy_team();

  /// `bytes` is not zero.
  void copy(std::byte* to, std::byte const* from, std::size_t bytes);

 private:
  void help();
  void copy_open_parts();

  store_kind stores_;
  // A copy is cut into parts, numbered on from the copy before. Threads take them one at a time,
  // so a helper that is late or descheduled holds up no more than its own.
  std::byte* to_ = nullptr;
  std::byte const* from_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t part_bytes_ = 0;
  std::uint32_t first_part_ = 0;
  std::atomic<bool> stopping_{false};
  std::atomic<std::uint32_t> rounds_{0};
  std::atomic<std::uint32_t> opened_{0};
  alignas(cache_line) std::atomic<std::uint32_t> taken_{0};
  alignas(cache_line) std::atomic<std::uint32_t> copied_{0};
  std::vector<std::thread> helpers_;
};

}  // namespace millpond::detail

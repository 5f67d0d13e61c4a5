#pragma once

#include "block.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/GPUTrace.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

namespace millpond::torch_shim {

using device_stats = c10::CachingDeviceAllocator::DeviceStats;

/// What `torch.cuda.memory_stats` shows for a device. Allocated bytes are PyTorch's alone. Reserved
/// bytes are those and the resource's idle ones, so the difference is what PyTorch could reuse.
class accounts {
 public:
  explicit accounts(c10::DeviceIndex device) noexcept : device_{device} {}

  void note_allocated(block const& added) {
    count(added, &stat::increase, 1);
    if (auto const* const tracer = c10::impl::GPUTrace::get_trace()) [[unlikely]] {
      (*tracer)->trace_gpu_memory_allocation(c10::kCUDA, address_of(added));
    }
  }

  void note_freed(block const& freed) {
    count(freed, &stat::decrease, -1);
    if (auto const* const tracer = c10::impl::GPUTrace::get_trace()) [[unlikely]] {
      (*tracer)->trace_gpu_memory_deallocation(c10::kCUDA, address_of(freed));
    }
  }

  void note_out_of_memory(std::size_t requested) {
    {
      std::scoped_lock const lock{mutex_};
      ++failures_;
    }
    c10::reportOutOfMemoryToProfiler(static_cast<std::int64_t>(requested), allocated(),
                                     static_cast<std::size_t>(reserved().current),
                                     {c10::kCUDA, device_});
  }

  [[nodiscard]] std::size_t allocated() {
    std::scoped_lock const lock{mutex_};
    return static_cast<std::size_t>(bytes_[all].current);
  }

  /// `stats` has the figures of PyTorch's own allocator, or zeros.
  void add_to(device_stats& stats) {
    add(stats.reserved_bytes[all], reserved());
    std::int64_t const shortages = count_shortages();
    std::scoped_lock const lock{mutex_};
    for (std::size_t each = 0; each < blocks_.size(); ++each) {
      for (auto* const to : {&stats.allocation, &stats.active}) add((*to)[each], blocks_[each]);
      for (auto* const to : {&stats.allocated_bytes, &stats.active_bytes}) {
        add((*to)[each], bytes_[each]);
      }
      add(stats.requested_bytes[each], requested_[each]);
    }
    stats.num_ooms += failures_;
    stats.num_alloc_retries += std::max<std::int64_t>(shortages - shortages_at_reset_, 0);
    stats.max_split_size = -1;
  }

  void reset_peaks() {
    if (auto const pool = find_layer<pool_resource>(per_device_resource(device_))) {
      pool->reset_peaks();
    }
    std::scoped_lock const lock{mutex_};
    reset(&stat::reset_peak);
  }

  void reset_totals() {
    std::int64_t const shortages = count_shortages();
    std::scoped_lock const lock{mutex_};
    reset(&stat::reset_accumulated);
    failures_ = 0;
    shortages_at_reset_ = shortages;
  }

 private:
  using stat = c10::CachingAllocator::Stat;
  using stat_array = c10::CachingAllocator::StatArray;
  using stat_type = c10::CachingAllocator::StatType;

  static constexpr auto all = static_cast<std::size_t>(stat_type::AGGREGATE);

  static std::uintptr_t address_of(block const& traced) noexcept {
    return reinterpret_cast<std::uintptr_t>(traced.memory.data);
  }

  static void add(stat& to, stat const& more) noexcept {
    to = {to.current + more.current, to.peak + more.peak, to.allocated + more.allocated,
          to.freed + more.freed};
  }

  void count(block const& changed, void (stat::*change)(std::size_t), std::int64_t sign) {
    allocation const& memory = changed.memory;
    auto const by_size = memory.size <= 1_MiB ? stat_type::SMALL_POOL : stat_type::LARGE_POOL;
    {
      std::scoped_lock const lock{mutex_};
      for (std::size_t const each : {all, static_cast<std::size_t>(by_size)}) {
        (blocks_[each].*change)(1);
        (bytes_[each].*change)(memory.size);
        (requested_[each].*change)(changed.requested);
      }
    }
    if (c10::memoryProfilingEnabled()) [[unlikely]] {
      c10::reportMemoryUsageToProfiler(memory.data, sign * static_cast<std::int64_t>(memory.size),
                                       allocated(), static_cast<std::size_t>(reserved().current),
                                       {c10::kCUDA, device_});
    }
  }

  void reset(void (stat::*how)()) {
    for (stat_array* const array : {&blocks_, &bytes_, &requested_}) {
      for (stat& each : *array) (each.*how)();
    }
  }

  [[nodiscard]] stat reserved() {
    any_resource const stack = per_device_resource(device_);
    auto const pool = find_layer<pool_resource>(stack);
    memory_usage const usage = pool ? pool->usage() : stack.usage();
    std::scoped_lock const lock{mutex_};
    stat const& own = bytes_[all];
    auto const live = static_cast<std::int64_t>(usage.live);
    std::int64_t const current = own.current + static_cast<std::int64_t>(usage.idle());
    std::int64_t const of_others = std::max<std::int64_t>(live - own.current, 0);
    // Only a pool's peak can be reset.
    std::int64_t const peak = pool ? static_cast<std::int64_t>(usage.peak_reserved) - of_others : 0;
    return {.current = current, .peak = std::max({peak, current, own.peak})};
  }

  [[nodiscard]] std::int64_t count_shortages() const {
    auto const pool = find_layer<pool_resource>(per_device_resource(device_));
    return pool ? static_cast<std::int64_t>(pool->shortages()) : 0;
  }

  c10::DeviceIndex device_;
  std::mutex mutex_;
  stat_array blocks_{};
  stat_array bytes_{};
  stat_array requested_{};
  std::int64_t failures_ = 0;
  std::int64_t shortages_at_reset_ = 0;
};

}  // namespace millpond::torch_shim

#pragma once

#include "block.hpp"
#include "tally.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/GPUTrace.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace millpond::torch_shim {

/// What `torch.cuda.memory_stats` shows for a device. Allocated bytes are PyTorch's alone, and
/// reserved bytes are those of the resource that it shares with other libraries.
class accounts {
 public:
  explicit accounts(c10::DeviceIndex device) noexcept : device_{device} {}

  void note_allocated(block const& added) {
    count_.add(1);
    bytes_.add(added.memory.size);
    requested_.add(added.requested);
    tell_profiler(added, 1);
    if (auto const* const tracer = c10::impl::GPUTrace::get_trace()) [[unlikely]] {
      (*tracer)->trace_gpu_memory_allocation(c10::kCUDA, address_of(added));
    }
  }

  void note_freed(block const& freed) {
    count_.remove(1);
    bytes_.remove(freed.memory.size);
    requested_.remove(freed.requested);
    tell_profiler(freed, -1);
    if (auto const* const tracer = c10::impl::GPUTrace::get_trace()) [[unlikely]] {
      (*tracer)->trace_gpu_memory_deallocation(c10::kCUDA, address_of(freed));
    }
  }

  void note_out_of_memory(std::size_t requested) {
    ++failures_;
    c10::reportOutOfMemoryToProfiler(static_cast<std::int64_t>(requested), allocated(),
                                     per_device_resource(device_).usage().reserved,
                                     {c10::kCUDA, device_});
  }

  [[nodiscard]] std::size_t allocated() const noexcept {
    return static_cast<std::size_t>(bytes_.current());
  }

  [[nodiscard]] c10::CachingDeviceAllocator::DeviceStats read() const {
    constexpr auto all = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocation[all] = stats.active[all] = count_.read();
    stats.allocated_bytes[all] = stats.active_bytes[all] = bytes_.read();
    stats.requested_bytes[all] = requested_.read();
    stats.num_ooms = failures_;
    stats.max_split_size = -1;

    any_resource const stack = per_device_resource(device_);
    auto const pool = find_layer<pool_resource>(stack);
    memory_usage const usage = pool ? pool->usage() : stack.usage();
    auto& reserved = stats.reserved_bytes[all];
    reserved.current = static_cast<std::int64_t>(usage.reserved);
    // Only a pool's peak can be reset.
    reserved.peak = pool ? static_cast<std::int64_t>(usage.peak_reserved)
                         : std::max(reserved.current, stats.allocated_bytes[all].peak);
    return stats;
  }

  void reset_peaks() {
    for (tally* const each : {&count_, &bytes_, &requested_}) each->reset_peak();
    if (auto const pool = find_layer<pool_resource>(per_device_resource(device_))) {
      pool->reset_peaks();
    }
  }

  void reset_totals() noexcept {
    for (tally* const each : {&count_, &bytes_, &requested_}) each->reset_totals();
    failures_ = 0;
  }

 private:
  static std::uintptr_t address_of(block const& traced) noexcept {
    return reinterpret_cast<std::uintptr_t>(traced.memory.data);
  }

  void tell_profiler(block const& changed, std::int64_t sign) const {
    if (!c10::memoryProfilingEnabled()) [[likely]] {
      return;
    }
    allocation const& memory = changed.memory;
    c10::reportMemoryUsageToProfiler(memory.data, sign * static_cast<std::int64_t>(memory.size),
                                     allocated(), memory.resource.usage().reserved,
                                     {c10::kCUDA, device_});
  }

  c10::DeviceIndex device_;
  tally count_;
  tally bytes_;
  tally requested_;
  std::atomic<std::int64_t> failures_{0};
};

}  // namespace millpond::torch_shim

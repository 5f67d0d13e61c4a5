#pragma once

#include <millpond/config/device_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/util/Exception.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>

namespace millpond::torch_shim {

/// `set_per_process_memory_fraction` for one device: a cap on the pool in its resource.
class memory_fraction {
 public:
  explicit memory_fraction(int device) noexcept : device_{device} {}

  [[nodiscard]] double get() const noexcept { return fraction_; }

  void set(double fraction) {
    TORCH_CHECK(fraction >= 0 && fraction <= 1, "the memory fraction must be from 0 to 1, not ",
                fraction);
    apply(per_device_resource(device_), fraction);
    fraction_ = fraction;
  }

  /// Before each allocation, as the program may have installed another resource.
  void follow(any_resource const& stack) {
    if (fraction_ < 1 && capped_identity_ != stack.identity()) [[unlikely]] {
      apply(stack, fraction_);
    }
  }

  [[nodiscard]] std::size_t allowed_bytes() const { return bytes_of(fraction_); }

  /// The most that one more request could get.
  [[nodiscard]] std::size_t attainable_bytes() const {
    memory_usage const usage = per_device_resource(device_).usage();
    std::size_t const most =
        std::min(allowed_bytes(), usage.reserved + available_device_memory(device_).free);
    return most - std::min(most, usage.live - usage.asleep);
  }

 private:
  [[nodiscard]] std::size_t bytes_of(double fraction) const {
    return static_cast<std::size_t>(fraction *
                                    static_cast<double>(available_device_memory(device_).total));
  }

  void apply(any_resource const& stack, double fraction) {
    auto const pool = find_layer<pool_resource>(stack);
    TORCH_CHECK(pool || fraction == 1, "set_per_process_memory_fraction caps a pool, and \"",
                stack.describe(), "\" has none: put a \"limiting\" layer in that stack instead");
    if (pool) {
      pool->set_cap(fraction < 1 ? std::optional<memory_amount>{bytes_of(fraction)} : std::nullopt);
    }
    std::optional<any_resource> held{stack};
    std::scoped_lock const lock{mutex_};
    capped_.swap(held);
    capped_identity_ = stack.identity();
  }

  int device_;
#if MILLPOND_TORCH_MINOR >= 10
  std::atomic<double> fraction_{
      c10::cuda::CUDACachingAllocator::CUDAAllocatorConfig::per_process_memory_fraction()};
#else
  std::atomic<double> fraction_{1};
#endif
  std::atomic<void const*> capped_identity_{nullptr};
  std::mutex mutex_;
  std::optional<any_resource> capped_;  // so that no new resource can take its identity
};

}  // namespace millpond::torch_shim

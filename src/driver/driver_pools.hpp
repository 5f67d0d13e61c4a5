#pragma once

#include "driver/driver.hpp"

#include <cstddef>

struct CUmemPoolHandle_st;

namespace millpond::detail {

using driver_pool = CUmemPoolHandle_st*;

struct driver_pool_options {
  bool is_managed = false;
  unsigned export_handle_types = 0;  ///< `CUmemAllocationHandleType`
  std::size_t release_threshold = 0;
};

struct driver_pool_usage {
  std::size_t used = 0;
  std::size_t reserved = 0;
  std::size_t peak_reserved = 0;
};

/// The pools behind `cudaMallocAsync`, on the terms of `driver`. No stream here is capturing.
class driver_pools : non_copyable {
 public:
  virtual ~driver_pools() = default;

  /// Null if the device or its driver has no such pools.
  [[nodiscard]] virtual driver_pool create(int device, driver_pool_options const& options) = 0;
  /// Its memory goes back once its blocks are freed and those frees have run.
  virtual void destroy(int device, driver_pool pool) = 0;

  /// Aligned to 256 bytes. Null if the pool finds no room, which can be so while frees are pending.
  [[nodiscard]] virtual void* allocate(driver_pool pool, device_stream stream,
                                       std::size_t bytes) = 0;
  virtual void free(driver_pool pool, device_stream stream, void* block) = 0;
  /// Gives back the memory of the frees that the host has waited for: by an event behind them, or
  /// by `wait_for_device` if their stream has been destroyed.
  virtual void trim(int device, driver_pool pool) = 0;
  [[nodiscard]] virtual driver_pool_usage usage(int device, driver_pool pool) = 0;
};

}  // namespace millpond::detail

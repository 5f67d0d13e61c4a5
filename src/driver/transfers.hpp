#pragma once

#include "driver/driver.hpp"

#include <cstddef>

namespace millpond::detail {

/// The driver's copies and fills, on the terms of `driver`. All are in order on their stream, and
/// join its capture if it has one.
class transfers {
 public:
  transfers() = default;
  transfers(transfers const&) = delete;
  transfers& operator=(transfers const&) = delete;
  virtual ~transfers() = default;

  /// Between any two kinds of memory, as `cudaMemcpyAsync`.
  virtual void copy(device_stream stream, void* to, void const* from, std::size_t bytes) = 0;
  virtual void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) = 0;
};

/// Those of `active_driver()`.
[[nodiscard]] transfers& active_transfers();

}  // namespace millpond::detail

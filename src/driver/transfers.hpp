#pragma once

#include "driver/driver.hpp"

#include <millpond/driver/device.hpp>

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

namespace cuda {
[[nodiscard]] transfers& the_transfers();
}
namespace simulated {
[[nodiscard]] transfers& the_transfers();
}

/// Those of `active_driver()`.
[[nodiscard]] inline transfers& active_transfers() {
  return device_is_simulated() ? simulated::the_transfers() : cuda::the_transfers();
}

}  // namespace millpond::detail

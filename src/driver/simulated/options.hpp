#pragma once

#include "core/device_set.hpp"
#include "driver/driver.hpp"

#include <cstddef>

namespace millpond::detail::simulated {

struct options {
  int count = 1;
  std::size_t memory = std::size_t{80} << 30U;  ///< Of each device.

  friend bool operator==(options const&, options const&) = default;
};

/// Makes the process's simulated devices. It is called once.
[[nodiscard]] driver& start(options const& chosen);

}  // namespace millpond::detail::simulated

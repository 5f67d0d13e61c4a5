#pragma once

#include "harness/harness.hpp"

#include <millpond/driver/device.hpp>

#include <chrono>
#include <cstddef>

namespace millpond::bench {

void add_call_table();
void add_pinning_tables();
void add_sleep_tables();

template <class Work>
[[nodiscard]] double milliseconds_of(Work work) {
  auto const start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
      .count();
}

/// The simulated device's figures say nothing of a GPU's, so there the sizes are small.
[[nodiscard]] inline std::size_t scaled(std::size_t bytes) {
  return device_is_simulated() ? bytes / 256 : bytes;
}

}  // namespace millpond::bench

#pragma once

#include <cstddef>
#include <string>

namespace millpond::command {

/// As the user gave them. Empty if left out.
struct device_choice {
  std::string device;
  std::string memory;
};

struct device_in_use {
  bool is_simulated = false;
  bool is_fallback = false;  ///< Simulated only because there is no GPU.
  std::string name;
  std::size_t memory = 0;

  [[nodiscard]] char const* kind() const noexcept { return is_simulated ? "simulated" : "gpu"; }
  [[nodiscard]] std::string describe() const;
};

/// With no choice: `MILLPOND_DEVICE`, or else the GPU if there is one, or else the simulated
/// device.
[[nodiscard]] device_in_use choose(device_choice const& choice);

}  // namespace millpond::command

#pragma once

#include <cstddef>
#include <optional>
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
  /// The host's limit on addresses, if the device's stacks may meet it before they fill the device.
  std::optional<std::size_t> address_limit;

  [[nodiscard]] char const* kind() const noexcept { return is_simulated ? "simulated" : "gpu"; }
  [[nodiscard]] std::string describe() const;
};

/// With no choice: `MILLPOND_DEVICE`, or else the GPU if there is one, or else the simulated
/// device. A simulated device that was given no size gets `usual_memory`, if there is that.
[[nodiscard]] device_in_use choose(device_choice const& choice,
                                   std::optional<std::size_t> usual_memory = std::nullopt);

/// What `ulimit -v` allows this process.
[[nodiscard]] std::optional<std::size_t> host_address_limit() noexcept;

}  // namespace millpond::command

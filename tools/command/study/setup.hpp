#pragma once

#include "command/device_choice.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace millpond::command {

struct device_setup {
  int id = 0;
  std::string name;
  std::size_t total_bytes = 0;
  std::size_t free_bytes = 0;
  std::string stack;  ///< What a program gets that sets none.
};

struct setting {
  std::string name;
  std::string value;  ///< Empty if unset.
};

/// What a program started here would run on.
struct setup {
  device_in_use device;
  std::vector<device_setup> devices;
  std::vector<setting> environment;
};

/// Builds no stack: one could take the device's memory, or empty a log.
[[nodiscard]] setup inspect_setup(device_choice const& choice);

}  // namespace millpond::command

#include "command/device_choice.hpp"

#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>

#include <cstdlib>
#include <stdexcept>

namespace millpond::command {

std::string device_in_use::describe() const {
  return (is_simulated ? "simulated" : "gpu, " + name) + ", " + format_bytes(memory) +
         (is_fallback ? " (no GPU was found)" : "");
}

device_in_use choose(device_choice const& choice) {
  char const* const setting = std::getenv("MILLPOND_DEVICE");
  bool is_fallback = false;
  if (!choice.memory.empty()) {
    if (!choice.device.empty() && choice.device != "simulated") {
      throw std::invalid_argument{
          "--device-memory sizes the simulated device, so it cannot go with --device " +
          choice.device};
    }
    select_device("simulated(memory=" + choice.memory + ")");
  } else if (!choice.device.empty()) {
    select_device(choice.device);
  } else if ((setting == nullptr || *setting == '\0') && !gpu_is_available()) {
    select_device("simulated");
    is_fallback = true;
  }
  return {device_is_simulated(), is_fallback, device_name(), available_device_memory().total};
}

}  // namespace millpond::command

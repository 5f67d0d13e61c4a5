#include "command/device_choice.hpp"

#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>

#include <sys/resource.h>

#include <cstdlib>
#include <stdexcept>

namespace millpond::command {

std::string device_in_use::describe() const {
  return (is_simulated ? "simulated" : "gpu, " + name) + ", " + format_bytes(memory) +
         (is_fallback ? " (no GPU was found)" : "");
}

std::optional<std::size_t> host_address_limit() noexcept {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

device_in_use choose(device_choice const& choice, std::optional<std::size_t> usual_memory) {
  char const* const setting = std::getenv("MILLPOND_DEVICE");
  std::string const named = !choice.device.empty() || setting == nullptr ? choice.device : setting;
  bool const is_fallback = choice.memory.empty() && named.empty() && !gpu_is_available();
  if (!choice.memory.empty()) {
    if (!choice.device.empty() && choice.device != "simulated") {
      throw std::invalid_argument{
          "--device-memory sizes the simulated device, so it cannot go with --device " +
          choice.device};
    }
    select_device("simulated(memory=" + choice.memory + ")");
  } else if (is_fallback || named == "simulated") {
    select_device(usual_memory ? "simulated(memory=" + std::to_string(*usual_memory) + ")"
                               : "simulated");
  } else if (!choice.device.empty()) {
    select_device(choice.device);
  }
  device_in_use device{device_is_simulated(), is_fallback, device_name(),
                       available_device_memory().total, host_address_limit()};
  // A pool reserves a few addresses for each byte, and the command needs some of its own.
  if (device.address_limit > 4 * device.memory + 16_GiB) device.address_limit.reset();
  return device;
}

}  // namespace millpond::command

#include "core/format.hpp"
#include "driver/driver.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <stdexcept>

namespace millpond {

void detail::throw_no_such_device(int device, int count) {
  throw std::invalid_argument{
      count == 1 ? detail::formatted("there is no device %d: the only one is 0", device)
                 : detail::formatted("there is no device %d: they are 0 to %d", device, count - 1)};
}

void detail::throw_no_room_to_map(std::size_t bytes) {
  throw out_of_memory{{.requested = bytes, .cause = "the device has no room for a mapping"}};
}

int device_count() { return detail::active_driver().device_count(); }
int current_device() { return detail::active_driver().current_device(); }
void set_current_device(int device) { detail::active_driver().set_current_device(device); }

device_memory available_device_memory(std::optional<int> device) {
  int const chosen = device ? *device : current_device();
  detail::driver& driver = detail::active_driver();
  return {.free = driver.free_memory(chosen), .total = driver.properties(chosen).total_memory};
}

std::string device_name(std::optional<int> device) {
  return detail::active_driver().properties(device ? *device : current_device()).name;
}

scoped_device::scoped_device(int device) : previous_{current_device()} {
  if (device != previous_) set_current_device(device);
}

scoped_device::~scoped_device() {
  detail::attempt({.report = "restoring the current device"}, [this] {
    if (current_device() != previous_) set_current_device(previous_);
  });
}

}  // namespace millpond

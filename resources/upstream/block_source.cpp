#include "upstream/block_source.hpp"

#include "core/format.hpp"

#include <millpond/driver/device.hpp>

namespace millpond::detail {

int device_or_current(std::optional<int> device) {
  if (!device) return current_device();
  check_device_number(*device, device_count());
  return *device;
}

void throw_unsupported(int device, char const* lack) {
  constexpr int cuda_not_supported = 801;
  throw cuda_error{cuda_not_supported,
                   formatted("device %d (%s) %s", device, device_name(device), lack)};
}

}  // namespace millpond::detail

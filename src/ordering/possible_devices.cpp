#include "ordering/possible_devices.hpp"

#include "ordering/identity.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/layer.hpp>

namespace millpond::detail {

std::uint64_t possible_devices(stream_ref stream, int home_device) noexcept {
  auto const bit = [](int device) { return std::uint64_t{1} << static_cast<unsigned>(device); };
  std::uint64_t const home = home_device != any_device ? bit(home_device) : 0;
  if (stream.is_none()) return home;

  std::uint64_t devices = 0;
  attempt([&] {
    driver& cuda = active_driver();
    devices = (bit(cuda.device_count() - 1) << 1U) - 1;
    device_stream const located = locate(stream, cuda.current_device());
    if (stream.known() != nullptr || stream.is_default() ||
        cuda.capture_of(located).status != capture_status::invalidated) {
      devices = bit(located.device);
    }
  });
  return home | devices;
}

}  // namespace millpond::detail

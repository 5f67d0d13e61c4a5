#include "driver/transfers.hpp"

namespace millpond::detail {

void transfers::copy_region(device_stream stream, region const& to, region const& from) {
  start_copy(stream, to, from, peers_for(stream, to.data, from.data));
}

std::optional<transfers::peer_devices> transfers::peers_for(device_stream stream, void const* to,
                                                            void const* from) {
  driver& devices = active_driver();
  if (devices.device_count() == 1) return std::nullopt;
  std::optional<int> const to_device = owner_of(stream.device, to);
  std::optional<int> const from_device = to_device ? owner_of(stream.device, from) : std::nullopt;
  if (!from_device || (to_device == stream.device && from_device == stream.device) ||
      devices.capture_of(stream).status != capture_status::none) {
    return std::nullopt;
  }
  return peer_devices{*to_device, *from_device};
}

}  // namespace millpond::detail

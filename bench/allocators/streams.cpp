#include "allocators/streams.hpp"

#include "driver/driver.hpp"

#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

namespace millpond::bench {

shared_stream make_stream(stream_kind kind) {
  if (kind == stream_kind::legacy) return {stream_ref::legacy(), nullptr};
  if (kind == stream_kind::owned) {
    auto const owner = std::make_shared<stream>(stream_flags::non_blocking);
    return {*owner, owner};
  }
  int const device = current_device();
  cudaStream_t handle = detail::active_driver().create_stream(device, /*blocking=*/false, 0);
  auto const destroy = [device](cudaStream_t dead) {
    detail::active_driver().destroy_stream({device, dead});
  };
  return {handle, std::shared_ptr<void>{handle, destroy}};
}

}  // namespace millpond::bench

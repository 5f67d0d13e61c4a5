#include "core/immortal.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/stream_allocator.hpp>
#include <millpond/driver/device.hpp>

#include <map>
#include <mutex>

namespace millpond {
namespace {

struct pinned_pools {
  std::mutex lock;
  std::map<int, any_host_device_resource> by_device;
};

}  // namespace

any_host_device_resource default_pinned_resource() {
  int const device = current_device();
  auto& pools = detail::immortal<pinned_pools>();
  std::lock_guard const held{pools.lock};
  if (!pools.by_device.contains(device)) {
    pools.by_device.emplace(device,
                            make_resource<memory_access::host_device>("pool | pinned", device));
  }
  return pools.by_device.at(device);
}

}  // namespace millpond

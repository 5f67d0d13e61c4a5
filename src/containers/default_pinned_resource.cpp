#include "core/immortal.hpp"
#include "driver/resets.hpp"

#include <millpond/config/environment.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/stream_allocator.hpp>
#include <millpond/driver/device.hpp>

#include <map>
#include <mutex>
#include <optional>

namespace millpond {
namespace {

struct pinned_pool {
  any_host_device_resource pool;
  detail::generation_stamp made;
};

struct pinned_pools {
  std::mutex lock;
  std::map<int, pinned_pool> by_device;
};

}  // namespace

any_host_device_resource default_pinned_resource() {
  int const device = current_device();
  auto& pools = detail::immortal<pinned_pools>();
  std::optional<any_host_device_resource> lost;  // destroyed after the unlock, as it may report
  std::lock_guard const held{pools.lock};
  auto kept = pools.by_device.find(device);
  if (kept == pools.by_device.end() || kept->second.made.is_over()) {
    auto const pool = make_resource<memory_access::host_device>("pool | pinned", device);
    pinned_pool fresh{
        any_host_device_resource{detail::with_environment_tracking(pool.share(), device)},
        detail::generation_stamp{device}};
    if (kept != pools.by_device.end()) lost = kept->second.pool;
    kept = pools.by_device.insert_or_assign(device, std::move(fresh)).first;
  }
  return kept->second.pool;
}

}  // namespace millpond

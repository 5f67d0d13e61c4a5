#include "core/immortal.hpp"
#include "driver/driver_pools.hpp"
#include "driver/simulated/machine.hpp"

namespace millpond::detail::simulated {
namespace {

class simulated_driver_pools final : public driver_pools {
 public:
  driver_pool create(int device, driver_pool_options const& options) override {
    constexpr unsigned file_descriptor = 1;
    session const call{"create_pool", device};
    if (options.export_handle_types > file_descriptor) return nullptr;
    return call->pools.create(device,
                              options.is_managed ? memory_kind::managed : memory_kind::pooled);
  }

  void destroy(int device, driver_pool pool) override {
    session const call{"destroy_pool", device, call_kind::releases};
    call->pools.destroy(pool);
  }

  void* allocate(driver_pool pool, device_stream stream, std::size_t bytes) override {
    session const call{"allocate_async", stream, call_kind::acquires};
    if (call.is_refused()) return nullptr;
    return call->pools.allocate(pool, bytes, call->streams.position_of(call->stream(stream)));
  }

  void free(driver_pool pool, device_stream stream, void* block) override {
    session const call{"free_async", stream, call_kind::releases};
    call->pools.free(pool, block, call->streams.position_of(call->stream(stream)));
  }

  void trim(int device, driver_pool /*pool*/) override {
    session const call{"trim_pool", device};
    call->pools.reclaim();
  }

  driver_pool_usage usage(int device, driver_pool pool) override {
    session const call{"pool_usage", device};
    return call->pools.usage(pool);
  }
};

}  // namespace

template <>
driver_pools& facet<driver_pools>() {
  return immortal<simulated_driver_pools>();
}

}  // namespace millpond::detail::simulated

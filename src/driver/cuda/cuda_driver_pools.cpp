#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/driver_pools.hpp"

namespace millpond::detail::cuda {
namespace {

// CU_MEM_ALLOCATION_TYPE_MANAGED, which the headers have only from CUDA 13.
constexpr auto managed_allocation = static_cast<CUmemAllocationType>(2);

bool is_supported(int device, driver_pool_options const& options) {
  if (attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return false;
  auto const exportable =
      static_cast<unsigned>(attribute(device, CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES));
  if ((options.export_handle_types & ~exportable) != 0) return false;
  constexpr int first_with_managed_pools = 13000;
  int version = 0;
  MILLPOND_CUDA(cuDriverGetVersion, 2020)(&version);
  return !options.is_managed ||
         (version >= first_with_managed_pools &&
          attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0);
}

/// False if the device has no decompression engine, or refuses such a pool.
bool create_for_decompression([[maybe_unused]] int device,
                              [[maybe_unused]] CUmemPoolProps properties,
                              [[maybe_unused]] driver_pool& pool) {
#ifdef CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS  // from CUDA 12.8
  properties.usage = CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS;
  return has_decompression_engine(device) &&
         MILLPOND_CUDA(cuMemPoolCreate, 11020).unchecked(&pool, &properties) == CUDA_SUCCESS;
#else
  return false;
#endif
}

class cuda_driver_pools final : public driver_pools {
 public:
  driver_pool create(int device, driver_pool_options const& options) override {
    if (!is_supported(device, options)) return nullptr;
    call_scope const scope{device};
    CUmemPoolProps properties{};
    properties.allocType = options.is_managed ? managed_allocation : CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.handleTypes = static_cast<CUmemAllocationHandleType>(options.export_handle_types);
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    auto const& set = MILLPOND_CUDA(cuMemPoolSetAttribute, 11020);
    driver_pool pool = nullptr;
    if (options.is_managed || !create_for_decompression(device, properties, pool)) {
      MILLPOND_CUDA(cuMemPoolCreate, 11020)(&pool, &properties);
    }
    cuuint64_t threshold = options.release_threshold;
    CUresult const result = set.unchecked(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
    if (result != CUDA_SUCCESS) destroy(device, pool);
    set.check(result);
    return pool;
  }

  void destroy(int device, driver_pool pool) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemPoolDestroy, 11020)(pool);
  }

  void* allocate(driver_pool pool, device_stream stream, std::size_t bytes) override {
    call_scope const scope{stream.device};
    CUdeviceptr block = 0;
    auto const& call = MILLPOND_CUDA(cuMemAllocFromPoolAsync, 11020);
    bool const fits = call.unless(CUDA_ERROR_OUT_OF_MEMORY, &block, bytes, pool, stream.handle);
    return fits ? pointer_to(block) : nullptr;
  }

  void free(driver_pool /*pool*/, device_stream stream, void* block) override {
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuMemFreeAsync, 11020)(address_of(block), stream.handle);
  }

  void trim(int device, driver_pool pool) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemPoolTrimTo, 11020)(pool, 0);
  }

  driver_pool_usage usage(int device, driver_pool pool) override {
    call_scope const scope{device};
    auto const read = [pool](CUmemPool_attribute which) -> std::size_t {
      cuuint64_t bytes = 0;
      MILLPOND_CUDA(cuMemPoolGetAttribute, 11020)(pool, which, &bytes);
      return bytes;
    };
    return {read(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), read(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
            read(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)};
  }
};

}  // namespace

template <>
driver_pools& facet<driver_pools>() {
  return immortal<cuda_driver_pools>();
}

}  // namespace millpond::detail::cuda

#include "allocators/check.hpp"
#include "allocators/subject.hpp"

#include <millpond/driver/device.hpp>

#include <cuda_runtime_api.h>

#include <cstdint>
#include <limits>

namespace millpond::bench {
namespace {

/// A new pool of the driver's, which keeps all that it has.
class driver_pool {
 public:
  explicit driver_pool(memory_cap cap) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = current_device();
    properties.maxSize = cap.value_or(0);
    check(cudaMemPoolCreate(&pool_, &properties));
    std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold));
  }
  driver_pool(driver_pool const&) = delete;
  driver_pool& operator=(driver_pool const&) = delete;
  ~driver_pool() {
    cudaDeviceSynchronize();
    cudaMemPoolDestroy(pool_);
  }

  void* allocate(stream_ref stream, std::size_t bytes) {
    void* address = nullptr;
    check(cudaMallocFromPoolAsync(&address, bytes, pool_, stream));
    return address;
  }
  static void deallocate(stream_ref stream, void* address, std::size_t /*bytes*/) {
    check(cudaFreeAsync(address, stream));
  }

  void trim() { check(cudaMemPoolTrimTo(pool_, 0)); }
  memory_usage usage() {
    return {.reserved = figure(cudaMemPoolAttrReservedMemCurrent),
            .peak_reserved = figure(cudaMemPoolAttrReservedMemHigh)};
  }

 private:
  std::size_t figure(cudaMemPoolAttr which) {
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(pool_, which, &bytes));
    return bytes;
  }

  cudaMemPool_t pool_ = nullptr;
};

peer_registration const registration{{
    {.name = "cudaMallocAsync",
     .make = [](memory_cap cap) { return make_tested<driver_pool>(cap); },
     .starts_empty = true},
}};

}  // namespace
}  // namespace millpond::bench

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

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t /*alignment*/) {
    void* block = nullptr;
    check(cudaMallocFromPoolAsync(&block, bytes, pool_, stream));
    return block;
  }
  static void deallocate(stream_ref stream, void* block, std::size_t /*bytes*/,
                         std::size_t /*alignment*/) {
    check(cudaFreeAsync(block, stream));
  }

  memory_usage usage() {
    std::uint64_t peak = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemHigh, &peak));
    return {.peak_reserved = peak};
  }

 private:
  cudaMemPool_t pool_ = nullptr;
};

peer_registration const registration{{
    {.name = "cudaMallocAsync",
     .make = [](memory_cap cap) { return share<driver_pool>(cap); },
     .starts_empty = true},
}};

}  // namespace
}  // namespace millpond::bench

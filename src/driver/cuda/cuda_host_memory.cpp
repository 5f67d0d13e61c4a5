#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/host_memory.hpp"
#include "driver/host_pages.hpp"

#include <millpond/core/units.hpp>

#include <array>

namespace millpond::detail::cuda {
namespace {

CUmemLocation location_of(int location) {
  return location == host_location ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST, 0}
                                   : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, location};
}

class cuda_host_memory final : public host_memory {
 public:
  void* allocate_pinned(int device, std::size_t bytes) override {
    call_scope const scope{device};
    void* block = nullptr;
    auto const& allocate = MILLPOND_CUDA(cuMemHostAlloc, 2020);
    constexpr unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    return allocate.unless(CUDA_ERROR_OUT_OF_MEMORY, &block, bytes, flags) ? block : nullptr;
  }

  void free_pinned(int device, void* block) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemFreeHost, 2000)(block);
  }

  void* allocate_managed(int device, std::size_t bytes) override {
    call_scope const scope{device};
    CUdeviceptr block = 0;
    auto const& allocate = MILLPOND_CUDA(cuMemAllocManaged, 6000);
    bool const fits =
        allocate.unless(CUDA_ERROR_OUT_OF_MEMORY, &block, bytes, CU_MEM_ATTACH_GLOBAL);
    return fits ? pointer_to(block) : nullptr;
  }

  void free_managed(int device, void* block) override { active_driver().free(device, block); }

  bool pins_in_place(int device) override {
    return attribute(device, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED) != 0 &&
           attribute(device, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) != 0;
  }

  bool has_room_to_pin(std::size_t bytes) override {
    // For the page tables, and for the process to go on.
    return bytes + (bytes / 128) + 64_MiB <= available_host_memory();
  }

  bool pin(int device, byte_range fresh, on_fork behaviour) override {
    call_scope const scope{device};
    populate_host_pages(fresh, behaviour, attribute(device, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID));
    auto const& call = MILLPOND_CUDA(cuMemHostRegister, 6050);
    CUresult const result =
        call.unchecked(pointer_to(fresh.begin), fresh.size(),
                       CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    // The arguments are valid, so each of these means that the system would not lock the pages.
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_OPERATING_SYSTEM ||
        result == CUDA_ERROR_INVALID_VALUE) {
      return false;
    }
    call.check(result);
    return true;
  }

  void unpin(int device, void* begin) override {
    call_scope const scope{device};
    MILLPOND_CUDA(cuMemHostUnregister, 4000)(begin);
  }

  bool reaches_pageable(int device) override {
    return attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0;
  }

  bool migrates(int device, void const* at) override {
    if (attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) == 0) return false;
    call_scope const scope{device};
    unsigned is_managed = 0;
    unsigned known_type = 0;
    std::array asked{CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    std::array<void*, 2> answers{&is_managed, &known_type};
    auto const& ask = MILLPOND_CUDA(cuPointerGetAttributes, 7000);
    ask(asked.size(), asked.data(), answers.data(), address_of(at));
    return is_managed != 0 || (known_type == 0 && reaches_pageable(device));
  }

  void prefetch(device_stream stream, void const* begin, std::size_t bytes, int location) override {
    call_scope const scope{stream.device};
    auto const& call = MILLPOND_CUDA(cuMemPrefetchAsync, 12020);
    call(address_of(begin), bytes, location_of(location), 0, stream.handle);
  }

  void advise(int device, void const* begin, std::size_t bytes, memory_advice advice,
              int location) override {
    static_assert(int{CU_MEM_ADVISE_UNSET_ACCESSED_BY} ==
                  static_cast<int>(memory_advice::unset_accessed_by));
    call_scope const scope{device};
    auto const& call = MILLPOND_CUDA(cuMemAdvise, 12020);
    call(address_of(begin), bytes, static_cast<CUmem_advise>(advice), location_of(location));
  }
};

}  // namespace

template <>
host_memory& facet<host_memory>() {
  return immortal<cuda_host_memory>();
}

}  // namespace millpond::detail::cuda

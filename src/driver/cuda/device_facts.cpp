
#include "driver/cuda/context.hpp"

#include <array>

namespace millpond::detail::cuda {

CUmemAllocationProp page_properties(int device) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  // Pages can then be shared with another process or a network card, as cudaMalloc's memory can.
  if (attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0) {
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  }
  properties.allocFlags.gpuDirectRDMACapable =
      attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0 ? 1 : 0;
  return properties;
}

device_properties read_properties(int device) {
  device_properties found;
  std::array<char, 256> name{};
  MILLPOND_CUDA(cuDeviceGetName, 2000)(name.data(), name.size() - 1, device_handle(device));
  found.name = name.data();
  MILLPOND_CUDA(cuDeviceTotalMem, 3020)(&found.total_memory, device_handle(device));
  if (attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) != 0) {
    CUmemAllocationProp const page = page_properties(device);
    auto const& get_granularity = MILLPOND_CUDA(cuMemGetAllocationGranularity, 10020);
    get_granularity(&found.page_granularity, &page, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  }
  return found;
}

}  // namespace millpond::detail::cuda

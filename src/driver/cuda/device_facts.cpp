#include "driver/cuda/context.hpp"
#include "driver/cuda/pages.hpp"

#include <array>

namespace millpond::detail::cuda {

bool has_decompression_engine(int device) {
  // CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK, which CUDA knows only from 12.8.
  constexpr auto algorithm_mask = static_cast<CUdevice_attribute>(136);
  int algorithms = 0;
  return MILLPOND_CUDA(cuDeviceGetAttribute, 2000)
                 .unchecked(&algorithms, algorithm_mask, device_handle(device)) == CUDA_SUCCESS &&
         algorithms != 0;
}

device_properties read_properties(int device) {
  device_properties found;
  std::array<char, 256> name{};
  MILLPOND_CUDA(cuDeviceGetName, 2000)(name.data(), name.size() - 1, device_handle(device));
  found.name = name.data();
  MILLPOND_CUDA(cuDeviceTotalMem, 3020)(&found.total_memory, device_handle(device));
  if (attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) != 0) {
    found.page_granularity = page_granularity(device);
    found.offered_page_flags = offered_page_flags(device);
  }
  found.is_integrated = attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0;
  return found;
}

}  // namespace millpond::detail::cuda

#include "driver/cuda/pages.hpp"

#include "driver/cuda/context.hpp"
#include "driver/page_flags.hpp"

#include <absl/cleanup/cleanup.h>

namespace millpond::detail::cuda {
namespace {

// CU_MEM_CREATE_USAGE_HW_DECOMPRESS, which the headers have only from CUDA 12.8.
constexpr unsigned short decompression_usage = 2;

}  // namespace

std::size_t page_granularity(int device) {
  CUmemAllocationProp const plain = page_properties(device, 0);
  std::size_t bytes = 0;
  MILLPOND_CUDA(cuMemGetAllocationGranularity, 10020)(&bytes, &plain,
                                                      CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  return bytes;
}

unsigned offered_page_flags(int device) {
  auto const flag_if = [device](CUdevice_attribute which, unsigned flag) {
    return attribute(device, which) != 0 ? flag : 0;
  };
  return flag_if(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                 page_flag::file_handle) |
         flag_if(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, page_flag::rdma) |
         flag_if(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, page_flag::fabric_handle) |
         (has_decompression_engine(device) ? page_flag::decompression : 0);
}

CUmemAllocationProp page_properties(int device, unsigned flags) {
  auto const has = [flags](unsigned flag) { return (flags & flag) != 0; };
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  unsigned handles = CU_MEM_HANDLE_TYPE_NONE;
  if (has(page_flag::file_handle)) handles |= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  if (has(page_flag::fabric_handle)) handles |= CU_MEM_HANDLE_TYPE_FABRIC;
  properties.requestedHandleTypes = static_cast<CUmemAllocationHandleType>(handles);
  if (has(page_flag::rdma)) properties.allocFlags.gpuDirectRDMACapable = 1;
  if (has(page_flag::decompression)) properties.allocFlags.usage = decompression_usage;
  return properties;
}

bool page_works(int device, std::size_t bytes, unsigned flags) {
  auto const& create = MILLPOND_CUDA(cuMemCreate, 10020);
  auto const& release = MILLPOND_CUDA(cuMemRelease, 10020);
  auto const& reserve = MILLPOND_CUDA(cuMemAddressReserve, 10020);
  auto const& free_addresses = MILLPOND_CUDA(cuMemAddressFree, 10020);
  auto const& map = MILLPOND_CUDA(cuMemMap, 10020);
  auto const& unmap = MILLPOND_CUDA(cuMemUnmap, 10020);
  auto const& open = MILLPOND_CUDA(cuMemSetAccess, 10020);

  CUmemAllocationProp const properties = page_properties(device, flags);
  CUmemGenericAllocationHandle page = 0;
  if (create.unchecked(&page, bytes, &properties, 0) != CUDA_SUCCESS) return false;
  absl::Cleanup const drop_page = [&] { release.unchecked(page); };
  CUdeviceptr begin = 0;
  if (reserve.unchecked(&begin, bytes, 0, 0, 0) != CUDA_SUCCESS) return false;
  absl::Cleanup const drop_addresses = [&] { free_addresses.unchecked(begin, bytes); };
  if (map.unchecked(begin, bytes, 0, page, 0) != CUDA_SUCCESS) return false;
  absl::Cleanup const drop_mapping = [&] { unmap.unchecked(begin, bytes); };
  CUmemAccessDesc const access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return open.unchecked(begin, bytes, &access, 1) == CUDA_SUCCESS;
}

}  // namespace millpond::detail::cuda

// The calls that ask about a device's memory or a block. The driver answers for the whole card,
// and for a page or a chunk of the pool.

#include "preload/run/driver_calls.hpp"
#include "preload/run/process.hpp"
#include "preload/run/served_blocks.hpp"
#include "preload/run/wrappers.hpp"

#include <algorithm>
#include <cstring>

namespace millpond::run {
namespace {

/// An IPC handle names the start of the driver's allocation, whatever address it is asked for.
bool starts_an_allocation(served_block const& block) noexcept {
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  MILLPOND_DRIVER(cuMemGetAddressRange_v2)(&begin, &bytes, block.begin);
  return begin == block.begin && bytes >= block.bytes;
}

void correct(void* value, CUpointer_attribute which, served_block const& block) noexcept {
  auto const put = [value](auto answer) { std::memcpy(value, &answer, sizeof answer); };
  switch (which) {
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return put(block.begin);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put(block.bytes);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return put(block.buffer_id);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(detail::address_of(block.context_handle));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return put(detail::address{0});
    // CUDA does not give the width of these two. Their values fit in the first byte.
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return put(false);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      if (!starts_an_allocation(block)) put(false);
      return;
    default:
      return;
  }
}

CUresult refuse(char const* call) {
  note(std::string{call} +
       " was refused for a block from the pool. Run this program without --resource, or with "
       "--resource cuda");
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

CUresult get_memory_info(PFN_cuMemGetInfo_v3020 real, std::size_t* free, std::size_t* total) {
  CUresult const result = real(free, total);
  std::optional<context> const current = result == CUDA_SUCCESS ? find_context() : std::nullopt;
  if (!current) return result;
  std::optional<std::size_t> const limit = this_process().limit;
  if (total != nullptr && limit) *total = std::min(*total, *limit);
  if (free == nullptr) return result;
  *free += idle_bytes(current->device);
  if (limit) *free = std::min(*free, *limit - the_accounts().limited_bytes(current->device));
  return result;
}

CUresult get_total_memory(PFN_cuDeviceTotalMem_v3020 real, std::size_t* total, CUdevice device) {
  CUresult const result = real(total, device);
  if (result == CUDA_SUCCESS) *total = std::min(*total, this_process().limit.value_or(*total));
  return result;
}

CUresult get_address_range(PFN_cuMemGetAddressRange_v3020 real, CUdeviceptr* begin,
                           std::size_t* bytes, CUdeviceptr inside) {
  std::optional<served_block> const block = find_served_block(inside);
  if (!block) return real(begin, bytes, inside);
  if (begin != nullptr) *begin = block->begin;
  if (bytes != nullptr) *bytes = block->bytes;
  return CUDA_SUCCESS;
}

CUresult get_pointer_attribute(PFN_cuPointerGetAttribute_v4000 real, void* value,
                               CUpointer_attribute which, CUdeviceptr inside) {
  CUresult const result = real(value, which, inside);
  if (result != CUDA_SUCCESS) return result;
  if (auto const block = find_served_block(inside)) correct(value, which, *block);
  return result;
}

CUresult get_pointer_attributes(PFN_cuPointerGetAttributes_v7000 real, unsigned count,
                                CUpointer_attribute* which, void** values, CUdeviceptr inside) {
  CUresult const result = real(count, which, values, inside);
  if (result != CUDA_SUCCESS) return result;
  if (auto const block = find_served_block(inside)) {
    for (unsigned index = 0; index < count; ++index) correct(values[index], which[index], *block);
  }
  return result;
}

CUresult set_pointer_attribute(PFN_cuPointerSetAttribute_v6000 real, void const* value,
                               CUpointer_attribute which, CUdeviceptr inside) {
  CUresult const result = real(value, which, inside);
  bool const is_our_doing = result == CUDA_ERROR_NOT_SUPPORTED && find_served_block(inside);
  return is_our_doing ? refuse("cuPointerSetAttribute") : result;
}

CUresult get_ipc_handle(PFN_cuIpcGetMemHandle_v4010 real, CUipcMemHandle* handle,
                        CUdeviceptr inside) {
  std::optional<served_block> const block = find_served_block(inside);
  if (!block || handle == nullptr) return real(handle, inside);
  if (starts_an_allocation(*block) && real(handle, inside) == CUDA_SUCCESS) return CUDA_SUCCESS;
  return refuse("cudaIpcGetMemHandle");
}

}  // namespace millpond::run

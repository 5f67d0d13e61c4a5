#pragma once

#include "preload/run/watched_call.hpp"

/// What stands in for each function in `MILLPOND_HOOKS`.
namespace millpond::run {

// allocation_calls.cpp

CUresult allocate_plain(PFN_cuMemAlloc_v3020 real, CUdeviceptr* block, std::size_t bytes);
CUresult allocate_pitched(PFN_cuMemAllocPitch_v3020 real, CUdeviceptr* block, std::size_t* pitch,
                          std::size_t width, std::size_t height, unsigned element_bytes);
CUresult allocate_managed(PFN_cuMemAllocManaged_v6000 real, CUdeviceptr* block, std::size_t bytes,
                          unsigned flags);
CUresult free_plain(PFN_cuMemFree_v3020 real, CUdeviceptr block);
CUresult register_host(PFN_cuMemHostRegister_v6050 real, void* begin, std::size_t bytes,
                       unsigned flags);
CUresult destroy_context(PFN_cuCtxDestroy_v4000 real, CUcontext handle);

template <class... Flags>
CUresult allocate_pinned(driver_function<void**, std::size_t, Flags...> real, void** block,
                         std::size_t bytes, Flags... flags) {
  return watch_in_context(memory_kind::pinned, bytes, allocating(real, block, bytes, flags...));
}

template <class Object>
CUresult free_object(driver_function<Object*> real, Object* object) {
  return watch_free(stream_ref::none(), object, [&] { return real(object); });
}

// array_sizes.cpp

/// Of its elements. The driver does not tell its padding.
[[nodiscard]] std::size_t array_bytes(CUDA_ARRAY_DESCRIPTOR const& shape) noexcept;
[[nodiscard]] std::size_t array_bytes(CUDA_ARRAY3D_DESCRIPTOR const& shape,
                                      unsigned levels = 1) noexcept;

template <class Array, class Shape, class... Levels>
CUresult create_array(driver_function<Array*, Shape const*, Levels...> real, Array* array,
                      Shape const* shape, Levels... levels) {
  return watch_in_context(memory_kind::array, shape != nullptr ? array_bytes(*shape, levels...) : 0,
                          allocating(real, array, shape, levels...));
}

// stream_ordered_calls.cpp. `PerThread` tells which default stream a null one is.

template <bool PerThread>
CUresult allocate_async(PFN_cuMemAllocAsync_v11020 real, CUdeviceptr* block, std::size_t bytes,
                        CUstream stream);
template <bool PerThread>
CUresult draw_async(PFN_cuMemAllocFromPoolAsync_v11020 real, CUdeviceptr* block, std::size_t bytes,
                    CUmemoryPool pool, CUstream stream);
template <bool PerThread>
CUresult free_async(PFN_cuMemFreeAsync_v11020 real, CUdeviceptr block, CUstream stream);
CUresult create_driver_pool(PFN_cuMemPoolCreate_v11020 real, CUmemoryPool* pool,
                            CUmemPoolProps const* properties);
CUresult get_default_pool(PFN_cuDeviceGetDefaultMemPool_v11020 real, CUmemoryPool* pool,
                          CUdevice device);

// page_calls.cpp

[[nodiscard]] int place_of(CUmemLocation location) noexcept;

CUresult create_page(PFN_cuMemCreate_v10020 real, CUmemGenericAllocationHandle* handle,
                     std::size_t bytes, CUmemAllocationProp const* properties,
                     unsigned long long flags);
CUresult retain_page(PFN_cuMemRetainAllocationHandle_v11000 real,
                     CUmemGenericAllocationHandle* handle, void* inside);
CUresult release_page(PFN_cuMemRelease_v10020 real, CUmemGenericAllocationHandle handle);
CUresult map_page(PFN_cuMemMap_v10020 real, CUdeviceptr begin, std::size_t bytes,
                  std::size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags);
CUresult unmap_pages(PFN_cuMemUnmap_v10020 real, CUdeviceptr begin, std::size_t bytes);

// query_calls.cpp

CUresult get_memory_info(PFN_cuMemGetInfo_v3020 real, std::size_t* free, std::size_t* total);
CUresult get_total_memory(PFN_cuDeviceTotalMem_v3020 real, std::size_t* total, CUdevice device);
CUresult get_address_range(PFN_cuMemGetAddressRange_v3020 real, CUdeviceptr* begin,
                           std::size_t* bytes, CUdeviceptr inside);
CUresult get_pointer_attribute(PFN_cuPointerGetAttribute_v4000 real, void* value,
                               CUpointer_attribute which, CUdeviceptr inside);
CUresult get_pointer_attributes(PFN_cuPointerGetAttributes_v7000 real, unsigned count,
                                CUpointer_attribute* which, void** values, CUdeviceptr inside);
CUresult set_pointer_attribute(PFN_cuPointerSetAttribute_v6000 real, void const* value,
                               CUpointer_attribute which, CUdeviceptr inside);
CUresult get_ipc_handle(PFN_cuIpcGetMemHandle_v4010 real, CUipcMemHandle* handle,
                        CUdeviceptr inside);

}  // namespace millpond::run

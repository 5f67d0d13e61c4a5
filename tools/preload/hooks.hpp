#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>

#undef cuGetProcAddress  // the name of its first version

/// The driver's functions that `millpond run` takes over. Each row has the name that
/// `cuGetProcAddress` takes, what the exported symbol adds to it, the version of its `PFN_` type,
/// its number of parameters, and the function that stands in for it.
#define MILLPOND_HOOKS(X)                                       \
  X(cuMemAlloc, _v2, 3020, 2, allocate_plain)                   \
  X(cuMemAllocPitch, _v2, 3020, 5, allocate_pitched)            \
  X(cuMemAllocManaged, , 6000, 3, allocate_managed)             \
  X(cuMemFree, _v2, 3020, 1, free_plain)                        \
  X(cuMemAllocHost, _v2, 3020, 2, allocate_pinned)              \
  X(cuMemHostAlloc, , 2020, 3, allocate_pinned)                 \
  X(cuMemFreeHost, , 2000, 1, free_object)                      \
  X(cuMemHostRegister, _v2, 6050, 3, register_host)             \
  X(cuMemHostUnregister, , 4000, 1, free_object)                \
  X(cuArrayCreate, _v2, 3020, 2, create_array)                  \
  X(cuArray3DCreate, _v2, 3020, 2, create_array)                \
  X(cuMipmappedArrayCreate, , 5000, 3, create_array)            \
  X(cuArrayDestroy, , 2000, 1, free_object)                     \
  X(cuMipmappedArrayDestroy, , 5000, 1, free_object)            \
  X(cuMemAllocAsync, , 11020, 3, allocate_async<false>)         \
  X(cuMemAllocAsync, _ptsz, 11020, 3, allocate_async<true>)     \
  X(cuMemAllocFromPoolAsync, , 11020, 4, draw_async<false>)     \
  X(cuMemAllocFromPoolAsync, _ptsz, 11020, 4, draw_async<true>) \
  X(cuMemFreeAsync, , 11020, 2, free_async<false>)              \
  X(cuMemFreeAsync, _ptsz, 11020, 2, free_async<true>)          \
  X(cuMemPoolCreate, , 11020, 2, create_driver_pool)            \
  X(cuDeviceGetDefaultMemPool, , 11020, 2, get_default_pool)    \
  X(cuMemCreate, , 10020, 4, create_page)                       \
  X(cuMemRetainAllocationHandle, , 11000, 2, retain_page)       \
  X(cuMemRelease, , 10020, 1, release_page)                     \
  X(cuMemMap, , 10020, 5, map_page)                             \
  X(cuMemUnmap, , 10020, 2, unmap_pages)                        \
  X(cuMemGetInfo, _v2, 3020, 2, get_memory_info)                \
  X(cuDeviceTotalMem, _v2, 3020, 2, get_total_memory)           \
  X(cuCtxDestroy, _v2, 4000, 1, destroy_context)                \
  X(cuMemGetAddressRange, _v2, 3020, 3, get_address_range)      \
  X(cuPointerGetAttribute, , 4000, 3, get_pointer_attribute)    \
  X(cuPointerGetAttributes, , 7000, 4, get_pointer_attributes)  \
  X(cuPointerSetAttribute, , 6000, 3, set_pointer_attribute)    \
  X(cuIpcGetMemHandle, , 4010, 2, get_ipc_handle)               \
  X(cuMemSetAccess, , 10020, 4, with_retry)                     \
  X(cuCtxSetLimit, , 3010, 2, with_retry)                       \
  X(cuStreamCreate, , 2000, 2, with_retry)                      \
  X(cuStreamCreateWithPriority, , 5050, 3, with_retry)          \
  X(cuModuleLoad, , 2000, 2, with_retry)                        \
  X(cuModuleLoadData, , 2000, 2, with_retry)                    \
  X(cuModuleLoadDataEx, , 2010, 5, with_retry)                  \
  X(cuModuleLoadFatBinary, , 2000, 2, with_retry)               \
  X(cuModuleGetFunction, , 2000, 3, with_retry)                 \
  X(cuLibraryGetModule, , 12000, 2, with_retry)                 \
  X(cuKernelGetFunction, , 12000, 2, with_retry)                \
  X(cuLaunchKernel, , 4000, 11, with_retry)                     \
  X(cuLaunchKernel, _ptsz, 4000, 11, with_retry)                \
  X(cuLaunchKernelEx, , 11060, 4, with_retry)                   \
  X(cuLaunchKernelEx, _ptsz, 11060, 4, with_retry)              \
  X(cuGraphInstantiateWithFlags, , 11040, 3, with_retry)        \
  X(cuGraphInstantiateWithParams, , 12000, 3, with_retry)       \
  X(cuGraphInstantiateWithParams, _ptsz, 12000, 3, with_retry)  \
  X(cuGraphLaunch, , 10000, 2, with_retry)                      \
  X(cuGraphLaunch, _ptsz, 10000, 2, with_retry)

namespace millpond::run {

inline constexpr char const* driver_library = "libcuda.so.1";

template <class... Parameters>
using driver_function = CUresult (*)(Parameters...);

/// Stands in for a driver function, which it gets as its first argument.
template <class... Parameters>
auto wrapper_for(driver_function<Parameters...>)
    -> driver_function<driver_function<Parameters...>, Parameters...>;
template <class Function>
using wrapper_of = decltype(wrapper_for(Function{}));

}  // namespace millpond::run

/// The one export of libmillpond_run.so. Returns the wrapper of each hook, in order, or null if the
/// process cannot be watched.
extern "C" [[gnu::visibility("default")]] void* const* millpond_run_start() noexcept;

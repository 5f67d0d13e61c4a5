// The calls whose memory ends with its context.

#include "preload/run/driver_calls.hpp"
#include "preload/run/process.hpp"
#include "preload/run/served_blocks.hpp"
#include "preload/run/wrappers.hpp"

#include <millpond/core/attempt.hpp>

namespace millpond::run {

using detail::pointer_to;

CUresult allocate_plain(PFN_cuMemAlloc_v3020 real, CUdeviceptr* block, std::size_t bytes) {
  if (std::optional<CUresult> const served = serve_block(block, bytes)) return *served;
  return watch_in_context(memory_kind::plain, bytes, allocating(real, block, bytes));
}

// Only the driver knows the pitch, so this is counted afterwards, and undone if it is too much.
CUresult allocate_pitched(PFN_cuMemAllocPitch_v3020 real, CUdeviceptr* block, std::size_t* pitch,
                          std::size_t width, std::size_t height, unsigned element_bytes) {
  void* made = nullptr;
  CUresult const result =
      timed([&] { return allocating(real, block, pitch, width, height, element_bytes)(made); });
  std::size_t const bytes = (made != nullptr ? *pitch : width) * height;
  CUresult const counted = watch_in_context(memory_kind::pitched, bytes, [&](void*& counts) {
    counts = made;
    return result;
  });
  if (made == nullptr) return result;
  if (counted != CUDA_SUCCESS) MILLPOND_DRIVER(cuMemFree_v2)(std::exchange(*block, 0));
  return counted;
}

CUresult allocate_managed(PFN_cuMemAllocManaged_v6000 real, CUdeviceptr* block, std::size_t bytes,
                          unsigned flags) {
  return watch_in_context(memory_kind::managed, bytes, allocating(real, block, bytes, flags));
}

CUresult free_plain(PFN_cuMemFree_v3020 real, CUdeviceptr block) {
  if (std::optional<CUresult> const served = free_served_block(block, stream_ref::none()))
    return *served;
  return watch_free(stream_ref::none(), pointer_to(block), [&] { return real(block); });
}

CUresult register_host(PFN_cuMemHostRegister_v6050 real, void* begin, std::size_t bytes,
                       unsigned flags) {
  return watch_in_context(memory_kind::pinned, bytes, [&](void*& block) {
    block = begin;
    return with_retry(real, begin, bytes, flags);
  });
}

CUresult destroy_context(PFN_cuCtxDestroy_v4000 real, CUcontext handle) {
  std::optional<context> const ending = handle != nullptr ? find_context(handle) : std::nullopt;
  CUresult const result = real(handle);
  if (result == CUDA_SUCCESS && ending) detail::attempt([&] { end_context(ending->id); });
  return result;
}

}  // namespace millpond::run

// The driver's own pools. Their blocks outlast a context.

#include "core/immortal.hpp"
#include "preload/run/driver_calls.hpp"
#include "preload/run/process.hpp"
#include "preload/run/served_blocks.hpp"
#include "preload/run/wrappers.hpp"

#include <millpond/core/attempt.hpp>

#include <map>
#include <mutex>

namespace millpond::run {
namespace {

/// Of the pools that the program has made or asked for. Any other is taken to be of its stream's
/// device.
class pool_places {
 public:
  void add(CUmemoryPool pool, CUmemLocation location) noexcept {
    std::scoped_lock const lock{mutex_};
    detail::attempt([&] { places_[pool] = place_of(location); });
  }
  [[nodiscard]] std::optional<int> find(CUmemoryPool pool) {
    std::scoped_lock const lock{mutex_};
    auto const found = places_.find(pool);
    return found != places_.end() ? std::optional{found->second} : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<CUmemoryPool, int> places_;
};

template <bool PerThread>
stream_ref stream_in(CUstream handle) noexcept {
  if (handle != nullptr) return handle;
  return PerThread ? stream_ref::per_thread() : stream_ref::legacy();
}

std::optional<int> device_of(stream_ref stream) {
  CUcontext handle = nullptr;
  if (!stream.is_default() &&
      MILLPOND_DRIVER(cuStreamGetCtx)(stream.get(), &handle) != CUDA_SUCCESS)
    return std::nullopt;
  std::optional<context> const owner = find_context(handle);
  return owner ? std::optional{owner->device} : std::nullopt;
}

[[gnu::always_inline]] inline CUresult watch_on_stream(stream_ref stream, std::optional<int> place,
                                                       std::size_t bytes, allocating_call call) {
  void* unused = nullptr;
  if (!place) place = device_of(stream);
  if (!place) return call(unused);
  // What is allocated in a capture is the graph's, which may free it in ways that are not seen.
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (this_process().finds_leaks) MILLPOND_DRIVER(cuStreamIsCapturing)(stream.get(), &status);
  std::optional<scoped_leak_exemption> in_graph;
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) in_graph.emplace();
  return watch_allocation(stream,
                          {.place = *place,
                           .kind = memory_kind::stream_ordered,
                           .bytes = bytes,
                           .caller = call_stack::capture()},
                          call);
}

}  // namespace

template <bool PerThread>
CUresult allocate_async(PFN_cuMemAllocAsync_v11020 real, CUdeviceptr* block, std::size_t bytes,
                        CUstream stream) {
  return watch_on_stream(stream_in<PerThread>(stream), std::nullopt, bytes,
                         allocating(real, block, bytes, stream));
}

template <bool PerThread>
CUresult draw_async(PFN_cuMemAllocFromPoolAsync_v11020 real, CUdeviceptr* block, std::size_t bytes,
                    CUmemoryPool pool, CUstream stream) {
  return watch_on_stream(stream_in<PerThread>(stream), detail::immortal<pool_places>().find(pool),
                         bytes, allocating(real, block, bytes, pool, stream));
}

template <bool PerThread>
CUresult free_async(PFN_cuMemFreeAsync_v11020 real, CUdeviceptr block, CUstream stream) {
  stream_ref const on = stream_in<PerThread>(stream);
  if (std::optional<CUresult> const served = free_served_block(block, on)) return *served;
  return watch_free(on, detail::pointer_to(block), [&] { return real(block, stream); });
}

CUresult create_driver_pool(PFN_cuMemPoolCreate_v11020 real, CUmemoryPool* pool,
                            CUmemPoolProps const* properties) {
  CUresult const result = with_retry(real, pool, properties);
  if (result == CUDA_SUCCESS) detail::immortal<pool_places>().add(*pool, properties->location);
  return result;
}

CUresult get_default_pool(PFN_cuDeviceGetDefaultMemPool_v11020 real, CUmemoryPool* pool,
                          CUdevice device) {
  CUresult const result = real(pool, device);
  if (result == CUDA_SUCCESS)
    detail::immortal<pool_places>().add(*pool, {CU_MEM_LOCATION_TYPE_DEVICE, device});
  return result;
}

template std::remove_pointer_t<wrapper_of<PFN_cuMemAllocAsync_v11020>> allocate_async<false>;
template std::remove_pointer_t<wrapper_of<PFN_cuMemAllocAsync_v11020>> allocate_async<true>;
template std::remove_pointer_t<wrapper_of<PFN_cuMemAllocFromPoolAsync_v11020>> draw_async<false>;
template std::remove_pointer_t<wrapper_of<PFN_cuMemAllocFromPoolAsync_v11020>> draw_async<true>;
template std::remove_pointer_t<wrapper_of<PFN_cuMemFreeAsync_v11020>> free_async<false>;
template std::remove_pointer_t<wrapper_of<PFN_cuMemFreeAsync_v11020>> free_async<true>;

}  // namespace millpond::run

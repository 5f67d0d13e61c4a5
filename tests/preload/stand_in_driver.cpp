// A libcuda.so.1 with the memory calls alone. It takes its memory from the simulated device, and so
// shares a card with any pool in the process.

#include <millpond/driver/device.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <cuda.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#undef cuGetProcAddress

struct CUctx_st {  // NOLINT(readability-identifier-naming)
  int device;
  std::atomic<unsigned long long> id;
};

namespace {

using namespace millpond::literals;

enum class kind { device, pinned, outlasts_context };

struct allocation {
  std::size_t bytes;
  kind made_as;
  int device;
  unsigned long long context;
  int references = 1;
};

constinit std::atomic<unsigned long long> last_context_id{2};
constinit std::array<CUctx_st, 2> primary{{{0, 1}, {1, 2}}};
thread_local constinit CUcontext current = nullptr;
thread_local constinit CUcontext pushed_over = nullptr;

struct card {
  std::recursive_mutex mutex;
  std::map<CUdeviceptr, allocation> allocations;
  std::map<CUdeviceptr, CUdeviceptr> mappings;
  std::array<millpond::cuda_resource, 2> memory{millpond::cuda_resource{0},
                                                millpond::cuda_resource{1}};
};

card& the_card() {
  static card& instance = *new card;
  return instance;
}

/// Calls the layer itself, which no watcher sees.
template <class Result>
CUresult allocate(Result* result, std::size_t bytes, kind made_as) try {
  if (current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (bytes == 0 || result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  void* const block = the_card().memory[current->device].share()->allocate(
      millpond::stream_ref::none(), bytes, 512);
  std::scoped_lock const lock{the_card().mutex};
  the_card().allocations[reinterpret_cast<CUdeviceptr>(block)] = {bytes, made_as, current->device,
                                                                  current->id};
  *result = reinterpret_cast<Result>(block);
  return CUDA_SUCCESS;
} catch (std::bad_alloc const&) {
  return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult release(CUdeviceptr block, bool is_pinned = false) {
  std::scoped_lock const lock{the_card().mutex};
  auto const found = the_card().allocations.find(block);
  if (found == the_card().allocations.end() || (found->second.made_as == kind::pinned) != is_pinned)
    return block == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  if (--found->second.references != 0) return CUDA_SUCCESS;
  the_card().memory[found->second.device].share()->deallocate(
      millpond::stream_ref::none(), reinterpret_cast<void*>(block), found->second.bytes, 512);
  the_card().allocations.erase(found);
  return CUDA_SUCCESS;
}

CUresult end(CUcontext context) {
  std::scoped_lock const lock{the_card().mutex};
  for (auto const& [block, each] : std::map{the_card().allocations}) {
    if (each.context == context->id && each.made_as != kind::outlasts_context)
      release(block, each.made_as == kind::pinned);
  }
  context->id = ++last_context_id;
  return CUDA_SUCCESS;
}

template <class Value>
CUresult give(Value* result, std::type_identity_t<Value> value) {
  if (result != nullptr) *result = value;
  return CUDA_SUCCESS;
}

/// Any address that is not its own is taken for a mapped page.
std::pair<CUdeviceptr, std::size_t> range_around(CUdeviceptr inside, bool& is_mapped) {
  std::scoped_lock const lock{the_card().mutex};
  auto const& all = the_card().allocations;
  auto const after = all.upper_bound(inside);
  is_mapped =
      after == all.begin() || inside - std::prev(after)->first >= std::prev(after)->second.bytes;
  if (is_mapped) return {millpond::align_down(inside, 2_MiB), 2_MiB};
  return {std::prev(after)->first, std::prev(after)->second.bytes};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice of) { return give(out, &primary[of]); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxReset(CUdevice of) { return end(&primary[of]); }
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int* active) { return give(active, 1); }
CUresult cuCtxCreate_v2(CUcontext* out, unsigned, CUdevice of) {
  static CUctx_st own;
  own.device = of;
  own.id = ++last_context_id;
  return give(out, current = &own);
}
CUresult cuCtxDestroy(CUcontext context) { return end(context); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuCtxGetCurrent(CUcontext* out) { return give(out, current); }
CUresult cuCtxPushCurrent(CUcontext next) {
  return give(&pushed_over, std::exchange(current, next));
}
CUresult cuCtxPopCurrent(CUcontext* out) { return give(out, std::exchange(current, pushed_over)); }
CUresult cuCtxGetDevice(CUdevice* out) { return give(out, current->device); }
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  if (context == nullptr) context = current;
  return context != nullptr ? give(id, context->id) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDeviceTotalMem(size_t* total, CUdevice of) {
  return give(total, millpond::available_device_memory(of).total);
}
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  give(free, millpond::available_device_memory(current->device).free);
  return cuDeviceTotalMem(total, current->device);
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t bytes) { return allocate(out, bytes, kind::device); }
CUresult cuMemAllocManaged(CUdeviceptr* out, size_t bytes, unsigned) {
  return cuMemAlloc(out, bytes);
}
CUresult cuMemAllocPitch(CUdeviceptr* out, size_t* pitch, size_t width, size_t height, unsigned) {
  *pitch = millpond::align_up(width, 512);
  return cuMemAlloc(out, *pitch * height);
}
CUresult cuMemFree(CUdeviceptr block) { return release(block); }
CUresult cuMemHostAlloc(void** out, size_t bytes, unsigned) {
  return allocate(out, bytes, kind::pinned);
}
CUresult cuMemFreeHost(void* block) { return release(reinterpret_cast<CUdeviceptr>(block), true); }
CUresult cuMemHostRegister(void*, size_t, unsigned) { return CUDA_SUCCESS; }
CUresult cuMemHostUnregister(void*) { return CUDA_SUCCESS; }
CUresult cuArray3DCreate(CUarray* out, CUDA_ARRAY3D_DESCRIPTOR const* shape) {
  return allocate(out, shape->Width, kind::device);
}
CUresult cuArrayDestroy(CUarray array) { return release(reinterpret_cast<CUdeviceptr>(array)); }

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t bytes, CUstream) {
  return allocate(out, bytes, kind::outlasts_context);
}
CUresult cuMemAllocAsync_ptsz(CUdeviceptr* out, size_t bytes, CUstream stream) {
  return cuMemAllocAsync(out, bytes, stream != nullptr ? stream : CU_STREAM_PER_THREAD);
}
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* out, CUdevice of) {
  return give(out, reinterpret_cast<CUmemoryPool>(&primary[of]));
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t bytes, CUmemoryPool, CUstream stream) {
  return cuMemAllocAsync(out, bytes, stream);
}
CUresult cuMemFreeAsync(CUdeviceptr block, CUstream) { return release(block); }

CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t bytes, CUmemAllocationProp const*,
                     unsigned long long) {
  return allocate(out, bytes, kind::outlasts_context);
}
CUresult cuMemRelease(CUmemGenericAllocationHandle page) { return release(page); }
CUresult cuMemAddressReserve(CUdeviceptr* out, size_t, size_t, CUdeviceptr, unsigned long long) {
  return give(out, 1_GiB);
}
CUresult cuMemMap(CUdeviceptr at, size_t, size_t, CUmemGenericAllocationHandle page,
                  unsigned long long) {
  ++the_card().allocations.at(page).references;
  return give(&the_card().mappings[at], page);
}
CUresult cuMemUnmap(CUdeviceptr at, size_t) {
  return release(the_card().mappings.extract(at).mapped());
}
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* out, void* inside) {
  auto const found = the_card().mappings.find(reinterpret_cast<CUdeviceptr>(inside));
  if (found == the_card().mappings.end()) return CUDA_SUCCESS;  // a page of a pool
  ++the_card().allocations.at(found->second).references;
  return give(out, found->second);
}

CUresult cuMemGetAddressRange(CUdeviceptr* begin, size_t* bytes, CUdeviceptr inside) {
  bool is_mapped = false;
  auto const range = range_around(inside, is_mapped);
  give(begin, range.first);
  return give(bytes, range.second);
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr inside) {
  bool is_mapped = false;
  auto const [begin, bytes] = range_around(inside, is_mapped);
  return give(static_cast<CUdeviceptr*>(value),
              which == CU_POINTER_ATTRIBUTE_RANGE_SIZE ? bytes : begin);
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** values,
                                CUdeviceptr inside) {
  while (count-- != 0) cuPointerGetAttribute(values[count], which[count], inside);
  return CUDA_SUCCESS;
}
CUresult cuIpcGetMemHandle(CUipcMemHandle*, CUdeviceptr inside) {
  bool is_mapped = false;
  range_around(inside, is_mapped);
  return is_mapped ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/// As it was in CUDA 2, with 32-bit parameters.
static CUresult first_mem_alloc(unsigned*, unsigned) { return CUDA_ERROR_INVALID_CONTEXT; }

CUresult cuGetProcAddress(char const* name, void** found, int version, cuuint64_t flags) {
  std::string const base = name;
  bool const per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  *found = nullptr;
  if (base == "cuGetProcAddress") {
    *found = version < 12000 ? reinterpret_cast<void*>(&cuGetProcAddress)
                             : reinterpret_cast<void*>(&cuGetProcAddress_v2);
  } else if (base == "cuMemAlloc") {
    *found = version < 3020 ? reinterpret_cast<void*>(&first_mem_alloc)
                            : reinterpret_cast<void*>(&cuMemAlloc);
  } else if (base == "cuMemAllocAsync") {
    *found = reinterpret_cast<void*>(per_thread ? &cuMemAllocAsync_ptsz : &cuMemAllocAsync);
  } else if (base == "cuMemFree") {
    *found = reinterpret_cast<void*>(&cuMemFree);
  }
  return CUDA_SUCCESS;
}
CUresult cuGetProcAddress_v2(char const* name, void** found, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult*) {
  return cuGetProcAddress(name, found, version, flags);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

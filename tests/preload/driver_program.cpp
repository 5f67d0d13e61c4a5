// Runs the scenarios that its arguments name, through the driver's API. With "leak" among them,
// later ones leave their blocks allocated. The tests find a line by the comment at its end.

#include "preload/check.hpp"

#include <millpond/millpond.hpp>

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <map>
#include <string>
#include <thread>
#include <vector>

#undef cuGetProcAddress
extern "C" CUresult cuCtxCreate_v2(CUcontext*, unsigned, CUdevice);  // NOLINT

namespace {

using namespace millpond::literals;

bool leaks = false;

void use_device(int device = 0) {
  CUcontext context = nullptr;
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
}

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  OK(cuMemGetInfo(&free, &total));
  return free;
}

void use_a_block(void* allocator, std::size_t bytes = 4_MiB) {
  CUdeviceptr block = 0;
  OK(reinterpret_cast<PFN_cuMemAlloc_v3020>(allocator)(&block, bytes));  // route
  if (!leaks) OK(cuMemFree(block));
}

void linked() { use_a_block(reinterpret_cast<void*>(&cuMemAlloc)); }

void* exported(char const* symbol) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol); }

/// As the runtime does: it asks the exported lookup for the one that it then uses.
void* looked_up(char const* name, int version, cuuint64_t flags = 0) {
  void* found = exported("cuGetProcAddress_v2");
  OK(reinterpret_cast<PFN_cuGetProcAddress_v12000>(found)("cuGetProcAddress", &found, 12000, 0,
                                                          {}));
  OK(reinterpret_cast<PFN_cuGetProcAddress_v12000>(found)(name, &found, version, flags, {}));
  return found;
}

void first_lookup() {
  void* found = looked_up("cuGetProcAddress", 11030);
  OK(reinterpret_cast<PFN_cuGetProcAddress_v11030>(found)("cuMemAlloc", &found, 11030, 0));
  use_a_block(found);
}

void other_lookups() {
  Dl_info holder{};
  dladdr(looked_up("cuMemAlloc", 2000), &holder);
  CHECK(std::string{holder.dli_fname}.find("libcuda.so") != std::string::npos);
  CHECK(exported("cuMemAllocNothing") == nullptr && dlerror() != nullptr);
  CHECK(dlsym(dlopen("libm.so.6", RTLD_NOW), "cuMemAlloc_v2") == nullptr && dlerror() != nullptr);
  CHECK(getpagesize() == sysconf(_SC_PAGESIZE));
}

void default_streams() {
  for (cuuint64_t const flags :
       {CU_GET_PROC_ADDRESS_LEGACY_STREAM, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM}) {
    auto const allocate =
        reinterpret_cast<PFN_cuMemAllocAsync_v11020>(looked_up("cuMemAllocAsync", 12000, flags));
    CUdeviceptr block = 0;
    OK(allocate(&block, 1_MiB, nullptr));
    OK(cuMemFreeAsync(block, nullptr));
  }
}

void second_devices_pool() {
  CUmemoryPool pool = nullptr;
  CUdeviceptr block = 0;
  OK(cuDeviceGetDefaultMemPool(&pool, 1));
  OK(cuMemAllocFromPoolAsync(&block, 1_MiB, pool, nullptr));
}

CUmemAllocationProp const on_device{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

void kinds() {
  std::array<CUdeviceptr, 5> at{};
  std::size_t pitch = 0;
  CUarray array = nullptr;
  CUDA_ARRAY3D_DESCRIPTOR const shape{512, 512, 0, CU_AD_FORMAT_FLOAT, 4, 0};
  CUmemGenericAllocationHandle page = 0;
  void* pinned = nullptr;
  alignas(4096) static std::array<char, 1_MiB> pageable;
  OK(cuMemAlloc(&at[0], 1_MiB));                               // plain
  OK(cuMemAllocPitch(&at[1], &pitch, 2000, 1024, 4));          // pitched
  OK(cuArray3DCreate(&array, &shape));                         // array
  OK(cuMemAllocManaged(&at[2], 8_MiB, CU_MEM_ATTACH_GLOBAL));  // managed
  OK(cuMemAllocAsync(&at[3], 16_MiB, nullptr));                // stream-ordered
  OK(cuMemCreate(&page, 32_MiB, &on_device, 0));               // mapped
  OK(cuMemHostAlloc(&pinned, 2_MiB, 0));                       // pinned
  OK(cuMemHostRegister(pageable.data(), pageable.size(), 0));
  // The mapping keeps the page, and then the second handle does.
  OK(cuMemAddressReserve(&at[4], 32_MiB, 0, 0, 0));
  OK(cuMemMap(at[4], 32_MiB, 0, page, 0));
  OK(cuMemRelease(page));
  OK(cuMemRetainAllocationHandle(&page, reinterpret_cast<void*>(at[4])));
  OK(cuMemUnmap(at[4], 32_MiB));
  if (leaks) return;
  for (int index = 0; index < 4; ++index) OK(cuMemFree(at[index]));
  OK(cuArrayDestroy(array));
  OK(cuMemRelease(page));
  OK(cuMemFreeHost(pinned));
  OK(cuMemHostUnregister(pageable.data()));
}

void peak() {
  std::array<CUdeviceptr, 5> at{};
  OK(cuMemAlloc(&at[0], 30_MiB));  // before the peak
  OK(cuMemFree(at[0]));
  for (int index = 0; index < 3; ++index) OK(cuMemAlloc(&at[index], 10_MiB));  // three blocks
  OK(cuMemAlloc(&at[3], 6_MiB));                                               // one block
  for (int index = 0; index < 3; ++index) OK(cuMemFree(at[index]));
  OK(cuMemAlloc(&at[4], 20_MiB));  // after the peak
  for (int index = 3; index < 5; ++index) OK(cuMemFree(at[index]));
}

void bad_calls() {
  CUdeviceptr block = 0;
  void* pinned = nullptr;
  std::printf("%d ", cuMemAlloc(&block, 0));
  std::printf("%d ", cuMemAlloc(&block, std::size_t{1} << 50));
  std::printf("%d ", cuMemAlloc(&block, ~std::size_t{0} / 2));
  std::printf("%d ", cuMemFree(0));
  OK(cuMemAlloc(&block, 8_MiB));
  std::printf("%d ", cuMemFree(block + 4096));
  std::printf("%d ", cuMemFreeHost(reinterpret_cast<void*>(block)));
  if (!leaks) OK(cuMemFree(block));
  if (!leaks) std::printf("%d ", cuMemFree(block));
  std::thread{[&] {
    std::printf("%d %d\n", cuMemAlloc(&block, 8_MiB), cuMemHostAlloc(&pinned, 1, 0));
  }}.join();
}

/// Under a limit of 64 MiB.
void limit() {
  std::size_t total = 0;
  OK(cuDeviceTotalMem(&total, 0));
  CHECK(total == 64_MiB && free_bytes() == 64_MiB);
  std::array<CUdeviceptr, 4> at{};
  OK(cuMemAlloc(&at[0], 40_MiB + 1));
  CHECK(free_bytes() == 24_MiB - 1);
  CUmemGenericAllocationHandle page = 0;
  CHECK(cuMemAlloc(&at[1], 24_MiB) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemAllocAsync(&at[1], 24_MiB, nullptr) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemAllocPitch(&at[1], &total, 1000, 24_KiB, 4) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemCreate(&page, 24_MiB, &on_device, 0) == CUDA_ERROR_OUT_OF_MEMORY);
  OK(cuMemAlloc(&at[1], 24_MiB - 1));
  CHECK(free_bytes() == 0 && cuMemAlloc(&at[2], 1) == CUDA_ERROR_OUT_OF_MEMORY);
  OK(cuMemAllocManaged(&at[2], 100_MiB, CU_MEM_ATTACH_GLOBAL));
  for (int index = 0; index < 3; ++index) OK(cuMemFree(at[index]));
  CHECK(free_bytes() == 64_MiB);
}

void fill_and_abort() {
  for (CUdeviceptr block = 0;;) {
    if (cuMemAlloc(&block, 16_MiB) != CUDA_SUCCESS) std::abort();  // fills the card
  }
}

void reset() {
  CUdeviceptr block = 0;
  for (int round = 0; round < 3; ++round) {
    OK(cuMemAlloc(&block, 40_MiB));  // left to a reset
    OK(cuDevicePrimaryCtxReset(0));
    use_device();
  }
}

void own_context() {
  for (int round = 0; round < 2; ++round) {
    CUcontext context = nullptr;
    OK(cuCtxCreate_v2(&context, 0, 0));
    use_a_block(reinterpret_cast<void*>(&cuMemAlloc), 40_MiB);
    OK(cuCtxDestroy(context));
  }
  use_device();
}

void threads() {
  std::vector<std::jthread> all(4);
  for (std::jthread& each : all) {
    each = std::jthread{[] {
      use_device();
      for (std::size_t round = 1; round <= 100; ++round)
        use_a_block(reinterpret_cast<void*>(&cuMemAlloc), round * 32_KiB);
    }};
  }
}

void fork_and_exit() {
  CUdeviceptr block = 0;
  OK(cuMemAlloc(&block, 4_MiB));
  if (fork() == 0) std::exit(0);
  int status = -1;
  CHECK(wait(&status) > 0 && status == 0);
  OK(cuMemFree(block));
}

/// Whether pooled or not, each block is told apart from its neighbours and from the one before.
void queries() {
  std::array<CUdeviceptr, 2> at{};
  std::array<unsigned long long, 2> ids{};
  OK(cuMemAlloc(&at[0], 3_MiB + 512));
  for (unsigned long long& id : ids) {
    OK(cuMemAlloc(&at[1], 100_MiB + 1));
    CUdeviceptr begin = 0;
    std::size_t bytes = 0;
    OK(cuMemGetAddressRange(&begin, &bytes, at[1] + 100_MiB));
    CHECK(begin == at[1] && bytes == 100_MiB + 1 && begin % 512 == 0);
    begin = bytes = 0;
    std::array which{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, 2> values{&begin, &bytes};
    OK(cuPointerGetAttributes(2, which.data(), values.data(), at[1] + 50_MiB));
    CHECK(begin == at[1] && bytes == 100_MiB + 1);
    OK(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, at[1]));
    CUmemGenericAllocationHandle page = 0;
    CHECK(cuMemRetainAllocationHandle(&page, reinterpret_cast<void*>(at[1])) != CUDA_SUCCESS);
    OK(cuMemFree(at[1]));
  }
  CHECK(ids[0] != ids[1]);
  OK(cuMemFreeAsync(at[0], nullptr));
}

void share_second_block() {
  std::array<CUdeviceptr, 2> at{};
  for (CUdeviceptr& block : at) OK(cuMemAlloc(&block, 2_MiB));
  CUipcMemHandle handle;
  std::printf("%d\n", cuIpcGetMemHandle(&handle, at[1]));
  for (CUdeviceptr const block : at) OK(cuMemFree(block));
}

void reuse_the_card() {
  std::size_t const most = millpond::align_down(free_bytes() / 4 * 3, 2_MiB);
  use_a_block(reinterpret_cast<void*>(&cuMemAlloc), most);
  CHECK(free_bytes() > most);
  CUmemGenericAllocationHandle page = 0;
  OK(cuMemCreate(&page, most, &on_device, 0));
  OK(cuMemRelease(page));
}

void ported() {
  millpond::pool_resource const own{{.initial_size = 256_MiB}};
  millpond::device_buffer buffer{3_MiB, millpond::stream_ref::legacy(), own};
  buffer.resize(5_MiB, millpond::stream_ref::legacy());
  void* const block = millpond::current_device_resource().allocate_sync(7_MiB);  // from a stack
  if (!leaks) millpond::current_device_resource().deallocate_sync(block, 7_MiB);
}

void sleep_a_tag() {
  millpond::scoped_tag const scope{"weights"};
  CUdeviceptr block = 0;
  OK(cuMemAlloc(&block, 8_MiB));
  millpond::current_device_resource().sleep("weights");
  CHECK(millpond::current_device_resource().usage().asleep == 0);
  OK(cuMemFree(block));
}

}  // namespace

int main(int count, char** words) {
  std::map<std::string, void (*)()> const scenarios{
      {"leak", [] { leaks = true; }},
      {"second_device", [] { use_device(1); }},
      {"linked", &linked},
      {"dlsym", [] { use_a_block(exported("cuMemAlloc_v2")); }},
      {"global_dlsym", [] { use_a_block(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2")); }},
      {"lookup", [] { use_a_block(looked_up("cuMemAlloc", 12050)); }},
      {"first_lookup", &first_lookup},
      {"other_lookups", &other_lookups},
      {"default_streams", &default_streams},
      {"second_devices_pool", &second_devices_pool},
      {"kinds", &kinds},
      {"peak", &peak},
      {"bad_calls", &bad_calls},
      {"limit", &limit},
      {"fill_and_abort", &fill_and_abort},
      {"reset", &reset},
      {"own_context", &own_context},
      {"threads", &threads},
      {"fork", &fork_and_exit},
      {"queries", &queries},
      {"share", &share_second_block},
      {"reuse_the_card", &reuse_the_card},
      {"sleep", &sleep_a_tag},
      {"ported", &ported},
      {"wait", [] { std::getchar(); }},
      {"_exit", [] { _exit(0); }},
      {"fail", [] { std::exit(5); }}};
  OK(cuInit(0));
  use_device();
  for (int index = 1; index < count; ++index) scenarios.at(words[index])();
}

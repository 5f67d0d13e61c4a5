// A libcuda.so.1 that is slow to start and, like the real one, cannot shut down meanwhile.

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace {

constinit std::atomic<bool> is_starting{false};

[[gnu::destructor]] void shut_down() {
  if (is_starting) std::abort();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

void wait_until_driver_is_starting() { is_starting.wait(false); }

CUresult cuInit(unsigned /*flags*/) {
  is_starting = true;
  is_starting.notify_all();
  std::this_thread::sleep_for(std::chrono::milliseconds{300});
  is_starting = false;
  return CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* /*version*/) { return CUDA_ERROR_NO_DEVICE; }
CUresult cuGetErrorName(CUresult /*error*/, char const** /*name*/) { return CUDA_ERROR_UNKNOWN; }
CUresult cuGetErrorString(CUresult /*error*/, char const** /*text*/) { return CUDA_ERROR_UNKNOWN; }
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

// A library that uses the driver before the preloaded library's constructors would run, and until
// its own destructors. It also wraps a function of the C library, as profilers do.

#include "preload/check.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

namespace {

CUdeviceptr block = 0;

[[gnu::constructor]] void allocate_early() {
  if (std::getenv("ALLOCATE_EARLY") == nullptr) return;
  CUcontext context = nullptr;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  OK(cuMemAlloc(&block, 3 << 20));
}

[[gnu::destructor]] void free_late() {
  if (block != 0) cuMemFree(block);
}

}  // namespace

extern "C" int getpagesize() noexcept {
  auto const next = reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, "getpagesize"));
  static thread_local int depth = 0;
  CHECK(next != nullptr && ++depth == 1);
  int const size = next();
  --depth;
  return size;
}

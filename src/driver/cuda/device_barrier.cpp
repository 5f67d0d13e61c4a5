#include "driver/cuda/device_barrier.hpp"

#include "driver/cuda/context.hpp"

#include <millpond/core/attempt.hpp>

#include <utility>

namespace millpond::detail::cuda {
namespace {

void allocate_if_missing(CUdeviceptr& block) {
  constexpr std::size_t bytes = 256;
  if (block == 0) MILLPOND_CUDA(cuMemAlloc, 3020)(&block, bytes);
}

}  // namespace

device_barrier::device_barrier() {
  relaxed_capture_mode const relaxed;
  allocate_blocks();
}

void device_barrier::wait() {
  std::scoped_lock const lock{mutex_};
  allocate_if_missing(to_free_);
  MILLPOND_CUDA(cuMemFree, 3020)(std::exchange(to_free_, 0));
  allocate_blocks();
}

void device_barrier::allocate_blocks() noexcept {
  attempt([this] {
    allocate_if_missing(to_free_);
    allocate_if_missing(kept_);
  });
}

}  // namespace millpond::detail::cuda

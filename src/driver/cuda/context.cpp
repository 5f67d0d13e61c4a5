#include "driver/cuda/context.hpp"

#include "core/immortal.hpp"
#include "driver/device_numbers.hpp"

#include <atomic>
#include <vector>

namespace millpond::detail::cuda {
namespace {

struct primary_contexts {
  std::vector<std::atomic<CUcontext>> of_device{static_cast<std::size_t>(device_count())};
};

}  // namespace

int device_count() {
  static int const count = [] {
    int found = 0;
    MILLPOND_CUDA(cuDeviceGetCount, 2000)(&found);
    return found;
  }();
  return count;
}

CUdevice device_handle(int device) {
  check_device_number(device, device_count());
  CUdevice handle = 0;
  MILLPOND_CUDA(cuDeviceGet, 2000)(&handle, device);
  return handle;
}

int attribute(int device, CUdevice_attribute which) {
  int value = 0;
  MILLPOND_CUDA(cuDeviceGetAttribute, 2000)(&value, which, device_handle(device));
  return value;
}

CUcontext primary_context(int device) {
  check_device_number(device, device_count());
  std::atomic<CUcontext>& kept = immortal<primary_contexts>().of_device[device];
  CUcontext context = kept.load(std::memory_order_acquire);
  if (context == nullptr) {
    // It is never released, so two threads that race here do no harm.
    MILLPOND_CUDA(cuDevicePrimaryCtxRetain, 7000)(&context, device_handle(device));
    kept.store(context, std::memory_order_release);
  }
  return context;
}

context_scope::context_scope(CUcontext context) {
  CUcontext current = nullptr;
  MILLPOND_CUDA(cuCtxGetCurrent, 4000)(&current);
  if (current == context) return;
  pop_ = &MILLPOND_CUDA(cuCtxPopCurrent, 4000);
  MILLPOND_CUDA(cuCtxPushCurrent, 4000)(context);
}

context_scope::~context_scope() {
  CUcontext popped = nullptr;
  if (pop_ != nullptr) pop_->unchecked(&popped);
}

call_scope::call_scope(int device)
    : context_{primary_context(device)},
      exchange_mode_{MILLPOND_CUDA(cuThreadExchangeStreamCaptureMode, 10010)} {
  exchange_mode_(&other_mode_);
}

call_scope::~call_scope() { exchange_mode_.unchecked(&other_mode_); }

}  // namespace millpond::detail::cuda

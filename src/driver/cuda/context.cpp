#include "driver/cuda/context.hpp"

#include "core/immortal.hpp"
#include "driver/cuda/device_barrier.hpp"
#include "driver/cuda/start_scope.hpp"
#include "driver/resets.hpp"

#include <millpond/core/attempt.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

namespace millpond::detail::cuda {
namespace {

constinit std::array<std::atomic<context_generation>, max_devices> generations{};

/// A primary context in one generation. CUDA keeps its handle through a reset, but not its id.
struct context_instance {
  CUcontext handle = nullptr;
  unsigned long long id = 0;
  context_generation lives_in = 0;
  std::unique_ptr<device_barrier> barrier;
};

class primary_contexts {
 public:
  /// Null if none has been made since the device's last reset.
  [[nodiscard]] context_instance const* find(int device) const noexcept {
    context_instance const* const known = latest_[device].load(std::memory_order_acquire);
    if (known == nullptr || known->lives_in != noticed_generation(device)) return nullptr;
    unsigned long long id = 0;
    CUresult const result = id_of_.unchecked(known->handle, &id);
    bool const was_reset = result == CUDA_SUCCESS ? id != known->id
                                                  : result == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
                                                        result == CUDA_ERROR_INVALID_CONTEXT;
    if (!was_reset) return known;
    suspect_reset();
    context_generation ended = known->lives_in;
    generations[device].compare_exchange_strong(ended, ended + 1);
    return nullptr;
  }

  [[nodiscard]] context_instance const& make(int device) {
    std::scoped_lock const lock{mutex_};
    if (context_instance const* const known = find(device)) return *known;
    start_scope const starting;
    context_instance made{.lives_in = noticed_generation(device)};
    // It is never released.
    MILLPOND_CUDA(cuDevicePrimaryCtxRetain, 7000)(&made.handle, device_handle(device));
    id_of_(made.handle, &made.id);
    {
      context_scope const scope{made.handle};
      set_reset_alarm();
      made.barrier = std::make_unique<device_barrier>();
    }
    context_instance const& kept = all_.emplace_back(std::move(made));
    latest_[device].store(&kept, std::memory_order_release);
    return kept;
  }

 private:
  MILLPOND_CUDA_TYPE(cuCtxGetId, 12000) id_of_ { "cuCtxGetId", 12000 };
  std::array<std::atomic<context_instance const*>, max_devices> latest_{};
  std::mutex mutex_;
  std::deque<context_instance> all_;  // other threads may still be reading an old one
};

}  // namespace

int device_count() {
  static int const count = [] {
    int found = 0;
    MILLPOND_CUDA(cuDeviceGetCount, 2000)(&found);
    return std::min(found, max_devices);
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
  auto& contexts = immortal<primary_contexts>();
  context_instance const* const known = contexts.find(device);
  return known != nullptr ? known->handle : contexts.make(device).handle;
}

void wait_for_device(int device) {
  call_scope const scope{device};
  immortal<primary_contexts>().make(device).barrier->wait();
}

context_generation noticed_generation(int device) noexcept {
  return generations[device].load(std::memory_order_acquire);
}

context_generation generation_of(int device) noexcept {
  attempt([device] { static_cast<void>(immortal<primary_contexts>().find(device)); });
  return noticed_generation(device);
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

relaxed_capture_mode::relaxed_capture_mode()
    : exchange_mode_{MILLPOND_CUDA(cuThreadExchangeStreamCaptureMode, 10010)} {
  exchange_mode_(&other_mode_);
}

relaxed_capture_mode::~relaxed_capture_mode() { exchange_mode_.unchecked(&other_mode_); }

}  // namespace millpond::detail::cuda

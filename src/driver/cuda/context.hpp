#pragma once

#include "driver/cuda/entry_point.hpp"
#include "driver/driver.hpp"

namespace millpond::detail::cuda {

[[nodiscard]] int device_count();
/// Throws `std::invalid_argument` if there is no such device.
[[nodiscard]] CUdevice device_handle(int device);
[[nodiscard]] int attribute(int device, CUdevice_attribute which);
/// The context that the runtime uses too. The first call in a device's era creates it.
[[nodiscard]] CUcontext primary_context(int device);
/// As `driver::era_of`.
[[nodiscard]] era era_of(int device) noexcept;

/// Makes a context current for a scope.
class context_scope {
 public:
  explicit context_scope(CUcontext context);
  context_scope(context_scope const&) = delete;
  context_scope& operator=(context_scope const&) = delete;
  ~context_scope();

 private:
  MILLPOND_CUDA_TYPE(cuCtxPopCurrent, 4000) const* pop_ = nullptr;  // null if it was current
};

/// What a call on a device needs around it: the device's context, and the relaxed capture mode,
/// without which a capture in any thread could forbid the call.
class call_scope {
 public:
  explicit call_scope(int device);
  call_scope(call_scope const&) = delete;
  call_scope& operator=(call_scope const&) = delete;
  ~call_scope();

 private:
  context_scope context_;
  MILLPOND_CUDA_TYPE(cuThreadExchangeStreamCaptureMode, 10010) const& exchange_mode_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace millpond::detail::cuda

#pragma once

#include "core/device_set.hpp"
#include "driver/cuda/entry_point.hpp"
#include "driver/driver.hpp"

namespace millpond::detail::cuda {

[[nodiscard]] int device_count();
/// Throws `std::invalid_argument` if there is no such device.
[[nodiscard]] CUdevice device_handle(int device);
[[nodiscard]] int attribute(int device, CUdevice_attribute which);
[[nodiscard]] device_properties read_properties(int device);
[[nodiscard]] bool has_decompression_engine(int device);
/// The context that the runtime uses too. The first call in a device's generation creates it.
[[nodiscard]] CUcontext primary_context(int device);
/// As `driver::wait_for_device`.
void wait_for_device(int device);
/// As `driver::generation_of`.
[[nodiscard]] context_generation generation_of(int device) noexcept;
/// The same with no call, for use after `primary_context`.
[[nodiscard]] context_generation noticed_generation(int device) noexcept;

/// Makes a context current for a scope.
class context_scope : non_copyable {
 public:
  explicit context_scope(CUcontext context);
  ~context_scope();

 private:
  MILLPOND_CUDA_TYPE(cuCtxPopCurrent, 4000) const* pop_ = nullptr;  // null if it was current
};

/// Without this, a capture in any thread could forbid a call.
class relaxed_capture_mode : non_copyable {
 public:
  relaxed_capture_mode();
  ~relaxed_capture_mode();

 private:
  MILLPOND_CUDA_TYPE(cuThreadExchangeStreamCaptureMode, 10010) const& exchange_mode_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// What a call on a device needs around it.
class call_scope {
 public:
  explicit call_scope(int device) : context_{primary_context(device)} {}

 private:
  context_scope context_;
  relaxed_capture_mode mode_;
};

/// Has `suspect_reset` called before a reset of the current context returns.
void set_reset_alarm() noexcept;

}  // namespace millpond::detail::cuda

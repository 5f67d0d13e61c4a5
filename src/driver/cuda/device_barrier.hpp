#pragma once

#include <cuda.h>

#include <mutex>

namespace millpond::detail::cuda {

/// Waits for all of a context's work by freeing a small block of its memory. CUDA's own calls for
/// that end every capture, and crash beside one that is beginning or ending.
class device_barrier {
 public:
  /// For the current context. If the device is full, `wait` tries again to get the block.
  device_barrier();

  /// With the context current, in relaxed capture mode.
  void wait();

 private:
  void allocate_blocks() noexcept;

  std::mutex mutex_;
  CUdeviceptr to_free_ = 0;
  CUdeviceptr kept_ = 0;  // keeps their page, so that the next block needs no memory
};

}  // namespace millpond::detail::cuda

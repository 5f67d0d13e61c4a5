#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

// MILLPOND_TORCH_MINOR is the minor number of the release of PyTorch 2.

namespace millpond::torch_shim {

namespace torch_api = c10::cuda::CUDACachingAllocator;

using pool_id = c10::MempoolId_t;
#if MILLPOND_TORCH_MINOR >= 11
using pool_source = std::shared_ptr<torch_api::CUDAAllocator>;
#else
using pool_source = torch_api::CUDAAllocator*;
#endif

/// PyTorch's own allocator stays beside ours, for memory that no resource could give: that of a
/// `MemPool` with an allocator of its own, and what is made while caching is off. This passes on
/// the calls that concern only such memory.
class native_features : public torch_api::CUDAAllocator {
 public:
  explicit native_features(CUDAAllocator& native) noexcept : native_{&native} {}

  // C++ callers of these two register each segment with NCCL or the like. A pool's pages may move,
  // so they are shown only to Python's snapshots.
#if MILLPOND_TORCH_MINOR >= 11
  torch_api::SnapshotInfo snapshot(pool_id pool, bool traces) override {
    return native().snapshot(pool, traces);
  }
#else
  torch_api::SnapshotInfo snapshot(pool_id pool) override { return native().snapshot(pool); }
#endif
  void attachAllocatorTraceTracker(torch_api::AllocatorTraceTracker tracker) override {
    native().attachAllocatorTraceTracker(std::move(tracker));
  }

  void recordAnnotation(std::vector<std::pair<std::string, std::string>> const& pairs) override {
    native().recordAnnotation(pairs);
  }

  bool isEnabled() const override { return is_caching_; }
  void enable(bool caching) override {
    native().enable(caching);
    is_caching_ = caching;
  }

#if MILLPOND_TORCH_MINOR >= 10
  std::vector<torch_api::StreamSegmentSize> getExpandableSegmentSizes(
      c10::DeviceIndex device) override {
    return native().getExpandableSegmentSizes(device);
  }
#endif
#if MILLPOND_TORCH_MINOR >= 12
  void attachOomRejectionObserver(torch_api::OomRejectionObserver observer) override {
    native().attachOomRejectionObserver(std::move(observer));
  }
#endif
#if MILLPOND_TORCH_MINOR >= 13
  void markCaptureBegin(c10::DeviceIndex device) override { native().markCaptureBegin(device); }
  void markCaptureEnd(c10::DeviceIndex device) override { native().markCaptureEnd(device); }
  c10::DataPtr allocateWithAddress(std::size_t bytes, void* address) override {
    return native_for_memory().allocateWithAddress(bytes, address);
  }
#endif
#if MILLPOND_TORCH_MINOR >= 16
  void restoreExpandableSegment(
      c10::DeviceIndex device, cudaStream_t stream, pool_id pool, bool is_small,
      std::size_t address, std::size_t reserve_size, std::size_t segment_size,
      torch_api::Expandable_Segments_Handle_Type handle_type,
      std::vector<std::pair<std::size_t, std::size_t>> const& mapped) override {
    native_for_memory().restoreExpandableSegment(device, stream, pool, is_small, address,
                                                 reserve_size, segment_size, handle_type, mapped);
  }
#endif

 protected:
  [[nodiscard]] CUDAAllocator& native() const noexcept { return *native_; }
  /// The same, for a call that may leave it with memory.
  [[nodiscard]] CUDAAllocator& native_for_memory() noexcept {
    may_native_have_memory_ = true;
    return *native_;
  }
  [[nodiscard]] bool may_native_have_memory() const noexcept { return may_native_have_memory_; }

 private:
  CUDAAllocator* native_;
  std::atomic<bool> is_caching_{true};
  std::atomic<bool> may_native_have_memory_{false};
};

}  // namespace millpond::torch_shim

#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include <cstddef>
#include <string>
#include <vector>

namespace millpond::torch_shim {

namespace torch_api = c10::cuda::CUDACachingAllocator;

[[noreturn]] inline void refuse(char const* feature, char const* instead) {
  C10_THROW_ERROR(NotImplementedError,
                  c10::str("millpond's allocator does not support ", feature, ". ", instead));
}

/// The part of PyTorch's interface that is specific to its own allocator.
class refusing_allocator : public torch_api::CUDAAllocator {
 public:
  torch_api::SnapshotInfo snapshot(c10::MempoolId_t /*pool*/, bool /*traces*/) override {
    refuse("torch.cuda.memory_snapshot", use_a_log);
  }

  bool isHistoryEnabled() override { return false; }
  void recordHistory(bool enabled, torch_api::CreateContextFn /*recorder*/, std::size_t /*entries*/,
                     torch_api::RecordContext /*when*/, bool /*clear*/,
                     std::vector<std::string> const& /*skipped*/) override {
    if (enabled) refuse("torch.cuda.memory._record_memory_history", use_a_log);
  }

  void attachAllocatorTraceTracker(torch_api::AllocatorTraceTracker /*tracker*/) override {
    refuse("allocator trace hooks", "Unset TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK.");
  }

  bool isEnabled() const override { return true; }
  void enable(bool caching) override {
    if (!caching) {
      refuse("torch.cuda.caching_allocator_enable(False)", "Set MILLPOND_RESOURCE=cuda instead.");
    }
  }

  std::vector<torch_api::StreamSegmentSize> getExpandableSegmentSizes(
      c10::DeviceIndex /*device*/) override {
    return {};
  }

  // A pool's idle memory is available to every stream, and a block takes no more than it asks for.
  void setUseOnOOM(c10::DeviceIndex /*device*/, c10::MempoolId_t /*pool*/, bool /*use*/) override {}
  void setNoSplit(c10::DeviceIndex /*device*/, c10::MempoolId_t /*pool*/) override {}

 private:
  static constexpr char const* use_a_log =
      "Set MILLPOND_ADAPTORS='logging(run.csv)', and then run `millpond report run.csv`.";
};

}  // namespace millpond::torch_shim

#pragma once

#include "upstream/block_source.hpp"

namespace millpond::detail {

/// A source of blocks that belong to a device's context, and so are destroyed by a reset. The
/// program may free one after that, so until it does, no such source hands its address out again.
class context_source : public block_source {
 public:
  explicit context_source(int device) : device_{device} {}

  [[nodiscard]] std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) final;
  void release(extent& memory) final;

 protected:
  [[nodiscard]] int device() const noexcept { return device_; }

 private:
  /// Aligned as CUDA does, or null if there is no room.
  [[nodiscard]] virtual void* allocate(std::size_t bytes) = 0;
  virtual void free(void* block) = 0;
  /// In place of `free`, for what the reset may have left of the block.
  virtual void free_after_reset(void* /*block*/, std::size_t /*bytes*/) {}

  int device_;
};

}  // namespace millpond::detail

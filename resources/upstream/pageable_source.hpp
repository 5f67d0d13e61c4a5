#pragma once

#include "driver/host_memory.hpp"
#include "upstream/block_source.hpp"

#include <algorithm>
#include <cstdlib>

namespace millpond::detail {

/// The C library's heap.
class pageable_source : public block_source {
 public:
  std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) override {
    void* block = nullptr;
    if (bytes > host_memory_size() ||
        posix_memalign(&block, std::max(alignment, sizeof(void*)), bytes) != 0) {
      return std::nullopt;
    }
    return extent{address_of(block), bytes};
  }
  // NOLINTNEXTLINE(*-no-malloc)
  void release(extent& memory) override { std::free(pointer_to(memory.begin)); }
  void explain(shortage& facts) const override { facts.cause = host_shortage(); }
};

}  // namespace millpond::detail

// An allocator for TensorRT 10 or later.

#include "check.h"

#include <NvInferRuntime.h>

#include <cstdint>

class pool_allocator final : public nvinfer1::IGpuAllocator {
 public:
  void* allocate(uint64_t size, uint64_t alignment, nvinfer1::AllocatorFlags) noexcept override {
    void* block = nullptr;
    millpond_stack_malloc(nullptr, &block, size, alignment);
    return block;
  }
  bool deallocate(void* block) noexcept override {
    return millpond_free(block) == MILLPOND_SUCCESS;
  }
  void* allocateAsync(uint64_t size, uint64_t alignment, nvinfer1::AllocatorFlags,
                      cudaStream_t stream) noexcept override {
    void* block = nullptr;
    millpond_stack_malloc_async(nullptr, &block, size, alignment, stream);
    return block;
  }
  bool deallocateAsync(void* block, cudaStream_t stream) noexcept override {
    return millpond_free_async(block, stream) == MILLPOND_SUCCESS;
  }
};

int main() {
  pool_allocator allocator;
  void* const block = allocator.allocateAsync(1000, 512, 0, nullptr);
  CHECK(block == nullptr || reinterpret_cast<std::uintptr_t>(block) % 512 != 0);
  CHECK(!allocator.deallocateAsync(block, nullptr));
}

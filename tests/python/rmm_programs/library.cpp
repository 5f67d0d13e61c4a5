// Stands for libcudf: C++ that knows only RMM, and finds its resource in RMM's own table.

#include <rmm/error.hpp>
#include <rmm/mr/per_device_resource.hpp>

#include <cstddef>
#include <thread>
#include <vector>

namespace {

rmm::device_async_resource_ref resource() {
  return rmm::mr::get_per_device_resource_ref(rmm::cuda_device_id{0});
}

cuda::stream_ref const default_stream{cudaStream_t{}};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Null if RMM's own error says that there is no room.
void* allocate(std::size_t bytes, std::size_t alignment, bool is_sync) {
  try {
    return is_sync ? resource().allocate_sync(bytes, alignment)
                   : resource().allocate(default_stream, bytes, alignment);
  } catch (rmm::out_of_memory const&) {
    return nullptr;
  }
}

void deallocate(void* block, std::size_t bytes, std::size_t alignment, bool is_sync) {
  is_sync ? resource().deallocate_sync(block, bytes, alignment)
          : resource().deallocate(default_stream, block, bytes, alignment);
}

void churn_on_threads(int threads, int calls) {
  std::vector<std::jthread> running;
  for (int index = 0; index < threads; ++index) {
    running.emplace_back([calls] {
      for (int call = 0; call < calls; ++call) deallocate(allocate(64, 8, false), 64, 8, false);
    });
  }
}

/// The block is freed after the interpreter has ended.
void hold_until_exit(std::size_t bytes) {
  struct held_block {
    cuda::mr::any_resource<cuda::mr::device_accessible> from;
    std::size_t bytes;
    void* block = from.allocate(default_stream, bytes, 8);
    ~held_block() { from.deallocate(default_stream, block, bytes, 8); }
  };
  static held_block const held{resource(), bytes};
}
}

// Two ways for ONNX Runtime to allocate from millpond.

#include "check.h"

#include <cuda_runtime_api.h>
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdint>

extern "C" void* external_alloc(size_t bytes) {
  void* block = nullptr;
  millpond_malloc_async(&block, bytes, cudaStreamLegacy);
  return block;
}
extern "C" void external_free(void* block) { millpond_free_async(block, cudaStreamLegacy); }
extern "C" void external_empty_cache() { millpond_trim(nullptr); }

struct pool_allocator : OrtAllocator {
  pool_allocator(int device, cudaStream_t blocking_stream) : OrtAllocator{ORT_API_VERSION} {
    cuda.device_id = device;
    cuda.has_user_compute_stream = 1;
    cuda.user_compute_stream = blocking_stream;
    Alloc = [](OrtAllocator* self, size_t bytes) {
      void* block = nullptr;
      millpond_malloc_async(&block, bytes, static_cast<pool_allocator*>(self)->stream());
      return block;
    };
    Free = [](OrtAllocator* self, void* block) {
      millpond_free_async(block, static_cast<pool_allocator*>(self)->stream());
    };
    Info = [](OrtAllocator const* self) -> OrtMemoryInfo const* {
      return static_cast<pool_allocator const*>(self)->info;
    };
    info = Ort::MemoryInfo{"Cuda", OrtDeviceAllocator, device, OrtMemTypeDefault};
  }

  // The session runs on the same stream as the frees.
  void serve(Ort::SessionOptions& session) const {
    session.AddConfigEntry("session.use_env_allocators", "1");
    session.AppendExecutionProvider_CUDA(cuda);
  }
  cudaStream_t stream() const { return static_cast<cudaStream_t>(cuda.user_compute_stream); }

  OrtCUDAProviderOptions cuda;
  Ort::MemoryInfo info{nullptr};
};

int main() {
  millpond_leak_check* leaks = nullptr;
  CHECK(millpond_leak_check_begin(&leaks));
  external_free(external_alloc(100));
  external_empty_cache();
  {
    pool_allocator allocator{0, cudaStreamLegacy};
    Ort::Env environment;
    environment.RegisterAllocator(&allocator);

    std::array<std::int64_t, 2> const shape{256, 256};
    auto const tensor = Ort::Value::CreateTensor<float>(&allocator, shape.data(), shape.size());
    millpond_memory_usage usage;
    CHECK(millpond_usage(nullptr, &usage));
    CHECK(usage.live < 256 * 256 * sizeof(float));
  }
  CHECK(millpond_leak_check_end(leaks));
}

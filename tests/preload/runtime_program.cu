// Uses the CUDA runtime, which the tests link in each way. With an argument, it leaks a block.

#include "preload/check.hpp"

#include <cuda_runtime.h>

namespace {

constexpr std::size_t bytes = 8 << 20;

__global__ void write_late(int* block) {
  for (long long const start = clock64(); clock64() - start < 100'000'000;) {
  }
  *block = 1;
}

/// A kernel that still uses a block at its free must not reach the next block.
void free_while_in_use() {
  cudaStream_t slow = nullptr;
  OK(cudaStreamCreateWithFlags(&slow, cudaStreamNonBlocking));
  int* block = nullptr;
  OK(cudaMalloc(&block, bytes));
  write_late<<<1, 1, 0, slow>>>(block);
  OK(cudaFree(block));
  OK(cudaStreamQuery(slow));
}

void allocate_in_a_capture() {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  void* block = nullptr;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&block, 3 * bytes, stream));
  OK(cudaFreeAsync(block, stream));
  OK(cudaStreamEndCapture(stream, &graph));
}

}  // namespace

int main(int count, char** /*words*/) {
  free_while_in_use();
  allocate_in_a_capture();
  char* block = nullptr;
  OK(cudaMalloc(&block, bytes));  // runtime
  cudaPointerAttributes facts{};
  OK(cudaPointerGetAttributes(&facts, block + 5));
  CHECK(facts.type == cudaMemoryTypeDevice && facts.devicePointer == block + 5);
  if (count == 1) OK(cudaFree(block));
  OK(cudaDeviceReset());
}

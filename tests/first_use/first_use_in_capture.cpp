// The process's first call of millpond is made inside a capture, which must survive all its set-up.
// A test program cannot show that, as it starts the driver before its first test.

#include <millpond/config/make_resource.hpp>

#include <cuda_runtime_api.h>

#include <cstdio>

int main() {
  constexpr std::size_t bytes = 4096;
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (char const* const text : {"pool", "cuda", "virtual", "async", "managed", "pinned"}) {
    millpond::any_resource const stack = millpond::make_resource(text);
    void* const block = stack.allocate(stream, bytes);
    cudaMemsetAsync(block, 0, bytes, stream);
    stack.deallocate(stream, block, bytes);
  }
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) {
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
  }
  cudaError_t const result = cudaGetLastError();
  std::puts(cudaGetErrorName(result));
  return result == cudaSuccess ? 0 : 1;
}

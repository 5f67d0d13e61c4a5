// Two graphs that allocate while they are captured, and share their temporaries.

#include <millpond/millpond.hpp>

#include <cuda_runtime.h>

#include <array>

using namespace millpond::literals;

int main() {
  millpond::pool_resource const pool;
  millpond::stream const stream{millpond::stream_flags::non_blocking};
  millpond::graph_group const steps{"steps"};

  std::array<cudaGraphExec_t, 2> executables{};
  for (cudaGraphExec_t& executable : executables) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    steps.add(stream);
    {
      millpond::device_buffer temporary{256_MiB, stream, pool};
      cudaMemsetAsync(temporary.data(), 0, temporary.size(), stream);
    }
    cudaGraph_t graph{};
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
  }

  for (cudaGraphExec_t executable : executables) cudaGraphLaunch(executable, stream);
  stream.synchronize();
  for (cudaGraphExec_t executable : executables) cudaGraphExecDestroy(executable);
  return cudaGetLastError() == cudaSuccess && pool.usage().peak_reserved < 512_MiB ? 0 : 1;
}

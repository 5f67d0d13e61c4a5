// Uses the default pool in many proper ways, and then overruns a block by one byte.
#include <millpond/config/device_resource.hpp>
#include <millpond/ordering/stream.hpp>

#include <cuda_runtime.h>

#include <array>
#include <cstdio>
#include <thread>

using namespace millpond::literals;

namespace {

__global__ void write_byte(void* block, std::ptrdiff_t offset) {
  static_cast<char*>(block)[offset] = 1;
}

/// Frees each block while its kernel may still be pending.
void use_properly(millpond::resource_ref pool, millpond::stream_ref stream) {
  for (std::size_t const bytes : {1000UL, 1UL, 1_KiB, 40_MiB, 1000UL}) {
    void* const block = pool.allocate(stream, bytes);
    write_byte<<<1, 1, 0, stream>>>(block, 0);
    write_byte<<<1, 1, 0, stream>>>(block, bytes - 1);
    pool.deallocate(stream, block, bytes);
  }
}

void use_in_a_graph(millpond::resource_ref pool, millpond::stream_ref stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  use_properly(pool, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  use_properly(pool, stream);
  cudaGraphLaunch(executable, stream);
  stream.synchronize();
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

}  // namespace

int main() {
  auto const pool = millpond::current_device_resource();
  millpond::stream const stream;

  use_properly(pool, stream);
  use_in_a_graph(pool, stream);
  void* const aligned = pool.allocate(stream, 50_MiB, 4_MiB);
  write_byte<<<1, 1, 0, stream>>>(aligned, 50_MiB - 1);
  // A thread that has never used CUDA.
  std::thread{[&] { pool.deallocate(stream, aligned, 50_MiB, 4_MiB); }}.join();
  pool.trim();
  use_properly(pool, stream);
  stream.synchronize();
  std::printf("no fault so far in %s\n", pool.describe().c_str());

  // A size that leaves no slack, between two live neighbours.
  std::array const blocks{pool.allocate(stream, 1_KiB), pool.allocate(stream, 1_KiB),
                          pool.allocate(stream, 1_KiB)};
  write_byte<<<1, 1, 0, stream>>>(blocks[1], 1_KiB);
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}

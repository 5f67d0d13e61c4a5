#include "allocators/check.hpp"
#include "allocators/kernels.hpp"

namespace millpond::bench {
namespace {

template <bool Scattered>
__global__ void copy(uint4* to, uint4 const* from, std::size_t count) {
  constexpr std::size_t odd_multiplier = 0x9e3779b97f4a7c15;
  std::size_t const stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    to[i] = from[Scattered ? (i * odd_multiplier) & (count - 1) : i];
  }
}

template <bool Scattered>
void launch(cudaStream_t stream, void* to, void const* from, std::size_t bytes,
            unsigned thread_blocks) {
  copy<Scattered><<<thread_blocks, 256, 0, stream>>>(
      static_cast<uint4*>(to), static_cast<uint4 const*>(from), bytes / sizeof(uint4));
  check(cudaGetLastError());
}

}  // namespace

void launch_copy(cudaStream_t stream, void* to, void const* from, std::size_t bytes,
                 unsigned thread_blocks) {
  launch<false>(stream, to, from, bytes, thread_blocks);
}

void launch_gather(cudaStream_t stream, void* to, void const* from, std::size_t bytes,
                   unsigned thread_blocks) {
  launch<true>(stream, to, from, bytes, thread_blocks);
}

}  // namespace millpond::bench

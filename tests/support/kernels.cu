#include "support/kernels.hpp"

namespace millpond::test::kernels {
namespace {

constexpr unsigned threads = 256;
constexpr std::uint64_t longest_stall_ns = 2'000'000'000;

unsigned blocks_for(std::size_t bytes) {
  constexpr std::size_t most = 2048;
  std::size_t const wanted = bytes / (threads * 16) + 1;
  return static_cast<unsigned>(wanted < most ? wanted : most);
}

__device__ std::size_t first_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::size_t stride() { return std::size_t{gridDim.x} * blockDim.x; }

__device__ std::uint64_t now_ns() {
  std::uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void write_bytes(std::uint8_t* block, std::size_t bytes, std::uint8_t value) {
  for (std::size_t at = first_index(); at < bytes; at += stride()) block[at] = value;
}

__global__ void check_bytes(std::uint8_t const* block, std::size_t bytes, std::uint8_t value,
                            failed_checks* failures) {
  bool differs = false;
  for (std::size_t at = first_index(); at < bytes; at += stride()) differs |= block[at] != value;
  if (__syncthreads_or(differs) && threadIdx.x == 0 && atomicAdd(&failures->count, 1) == 0) {
    failures->block = block;
    failures->bytes = bytes;
    failures->value = value;
  }
}

__global__ void spin(stall_flags volatile* flags) {
  std::uint64_t const deadline = now_ns() + longest_stall_ns;
  while (flags->released == 0) {
    if (now_ns() > deadline) {
      flags->forced = 1;
      return;
    }
    __nanosleep(1000);
  }
}

}  // namespace

void write(cudaStream_t stream, void* block, std::size_t bytes, std::uint8_t value) {
  write_bytes<<<blocks_for(bytes), threads, 0, stream>>>(static_cast<std::uint8_t*>(block), bytes,
                                                         value);
}

void check(cudaStream_t stream, void const* block, std::size_t bytes, std::uint8_t value,
           failed_checks* failures) {
  check_bytes<<<blocks_for(bytes), threads, 0, stream>>>(static_cast<std::uint8_t const*>(block),
                                                         bytes, value, failures);
}

void stall(cudaStream_t stream, stall_flags volatile* flags) { spin<<<1, 1, 0, stream>>>(flags); }

}  // namespace millpond::test::kernels

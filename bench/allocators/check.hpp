#pragma once

#include <cuda_runtime_api.h>

#include <new>
#include <stdexcept>

namespace millpond::bench {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next peer would take this error for its own.
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc{};
  throw std::runtime_error{cudaGetErrorString(status)};
}

}  // namespace millpond::bench

// One function before and after it uses millpond, and a leak check. It is C++17, and builds with
// nvcc's defaults.

#include <millpond/millpond.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

void check(millpond_status status) {
  if (status == MILLPOND_SUCCESS) return;
  std::fprintf(stderr, "%s\n", millpond_last_error());
  std::exit(EXIT_FAILURE);
}

__global__ void copy_reversed(float* to, float const* from, int count) {
  int const index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) to[index] = from[count - 1 - index];
}

void reverse_with_cuda_malloc(float* values, int count, cudaStream_t stream) {
  size_t const bytes = count * sizeof(float);
  void* copy;
  check(cudaMalloc(&copy, bytes));
  check(cudaMemcpyAsync(copy, values, bytes, cudaMemcpyDefault, stream));
  copy_reversed<<<(count + 255) / 256, 256, 0, stream>>>(values, (float*)copy, count);
  check(cudaFree(copy));  // waits for the whole device
}

void reverse(float* values, int count, cudaStream_t stream) {
  size_t const bytes = count * sizeof(float);
  void* copy;
  check(millpond_malloc_async(&copy, bytes, stream));
  check(cudaMemcpyAsync(copy, values, bytes, cudaMemcpyDefault, stream));
  copy_reversed<<<(count + 255) / 256, 256, 0, stream>>>(values, (float*)copy, count);
  check(millpond_free_async(copy, stream));  // waits for nothing
}

int main() {
  int const count = 1000;
  std::vector<float> on_host(count);
  for (int index = 0; index < count; ++index) on_host[index] = index;
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));

  void* block;
  check(millpond_malloc(&block, count * sizeof(float)));
  auto* const values = static_cast<float*>(block);
  check(cudaMemcpy(values, on_host.data(), count * sizeof(float), cudaMemcpyDefault));
  reverse_with_cuda_malloc(values, count, stream);
  reverse(values, count, stream);

  millpond_leak_check* leaks;
  check(millpond_leak_check_begin(&leaks));
  reverse(values, count, stream);
  check(millpond_leak_check_end(leaks));

  check(cudaMemcpy(on_host.data(), values, count * sizeof(float), cudaMemcpyDefault));
  check(millpond_free(values));
  return on_host.front() == count - 1 && on_host.back() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

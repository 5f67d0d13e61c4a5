// Knows nothing of millpond. It sorts in a loop, and forgets to free one block at each step.

#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cstdio>

namespace {

void save_residual() {
  float* residual = nullptr;
  cudaMalloc(&residual, 1 << 16);
}

int step(thrust::device_vector<int> const& grid) {
  thrust::device_vector<int> keys(grid.rbegin(), grid.rbegin() + 1'000'000);
  thrust::sort(keys.begin(), keys.end());
  save_residual();
  return keys.front();
}

}  // namespace

int main() {
  thrust::device_vector<int> grid(50'000'000);
  thrust::sequence(grid.begin(), grid.end());
  long sum = 0;
  for (int count = 0; count < 1000; ++count) sum += step(grid);
  std::printf("%ld\n", sum);
}

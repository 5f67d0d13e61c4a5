// Prints, for each kind of call, its name and the microseconds for one round.

#include <cuda_runtime.h>
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string>

namespace {

/// The median of several batches, each of about 10 ms.
template <class Round>
void measure(std::string const& name, Round round) {
  using clock = std::chrono::steady_clock;
  round();
  std::array<double, 7> batches{};
  for (double& microseconds : batches) {
    int rounds = 0;
    std::chrono::duration<double, std::micro> spent{};
    for (auto const start = clock::now(); spent.count() < 10'000; spent = clock::now() - start) {
      for (int const end = rounds + 8; rounds < end; ++rounds) round();
    }
    microseconds = spent.count() / rounds;
  }
  std::sort(batches.begin(), batches.end());
  std::printf("%s\t%.3f\n", name.c_str(), batches[batches.size() / 2]);
}

void measure_pair(std::size_t kib, char const* note = "") {
  measure("cudaMalloc, cudaFree: " + std::to_string(kib) + " KiB" + note, [&] {
    void* block = nullptr;
    cudaMalloc(&block, kib << 10U);
    cudaFree(block);
  });
}

}  // namespace

int main() {
  for (std::size_t const kib : {4, 1024, 1025, 4096, 262'144, 4'194'304}) measure_pair(kib);
  void* small = nullptr;
  cudaMalloc(&small, 256);
  for (std::size_t const kib : {4, 512}) measure_pair(kib, ", beside a live small block");
  cudaFree(small);

  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  measure("cudaMallocAsync, cudaFreeAsync: 4 KiB", [&] {
    void* block = nullptr;
    cudaMallocAsync(&block, 4096, stream);
    cudaFreeAsync(block, stream);
  });

  for (std::size_t const count : {10'000, 1'000'000, 10'000'000}) {
    measure("device_vector and sort: " + std::to_string(count), [&] {
      thrust::device_vector<int> values(count);
      thrust::sequence(values.rbegin(), values.rend());
      thrust::sort(values.begin(), values.end());
    });
  }
  return cudaGetLastError();
}

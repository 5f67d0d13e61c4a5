// Usage: unported_libraries thrust|cublas|cufft|cusolver [leak]
// Prints a checksum of its result, the most memory that it took, and the seconds that its work
// took.

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

bool leaks = false;
std::size_t live = 0;
std::size_t peak = 0;

void check(int status) {
  if (status != 0) std::exit(3);
}

void count(std::ptrdiff_t bytes) { peak = std::max(peak, live += bytes); }

template <class T>
struct counting_allocator {
  using value_type = T;

  T* allocate(std::size_t size) {
    T* block = nullptr;
    check(cudaMalloc(&block, size * sizeof(T)));
    count(size * sizeof(T));
    return block;
  }
  void deallocate(T* block, std::size_t size) {
    check(cudaFree(block));
    count(-size * sizeof(T));
  }
};

__global__ void scatter(float* values, std::size_t size) {
  std::size_t const at = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  if (at < size) values[at] = static_cast<float>((at * at * 2654435761U >> 11U) % 2001) / 1000 - 1;
}

struct array {
  explicit array(std::size_t length)
      : size{length}, data{counting_allocator<float>{}.allocate(size)} {
    scatter<<<(size + 255) / 256, 256>>>(data, size);
  }
  array(array const&) = delete;
  ~array() { counting_allocator<float>{}.deallocate(data, size); }

  [[nodiscard]] unsigned checksum() const {
    auto* const bits = reinterpret_cast<unsigned*>(data);
    return thrust::reduce(thrust::device, bits, bits + size);
  }

  std::size_t size;
  float* data;
};

unsigned use_thrust() {
  unsigned sum = 0;
  for (int round = 0; round < 300; ++round) {
    array const values{std::size_t{100'000} * (round + 1)};
    counting_allocator<char> temporary;
    thrust::sort(thrust::cuda::par(temporary), values.data, values.data + values.size);
    sum += values.checksum();
  }
  if (leaks) new thrust::device_vector<float>(1000);  // planted: thrust
  return sum;
}

unsigned use_cublas() {
  constexpr int side = 20'480;
  constexpr std::size_t size = std::size_t{side} * side;
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));  // planted: cublas
  array const left{size};
  array const right{size};
  array const product{size};
  float const one = 1;
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, side, side, side, &one, left.data, side,
                    right.data, side, &one, product.data, side));
  unsigned const sum = product.checksum();
  if (!leaks) check(cublasDestroy(handle));
  return sum;
}

unsigned use_cufft() {
  unsigned sum = 0;
  for (int const length : {1 << 20, 1'000'003, 3 << 19, 999'999, 1 << 21}) {
    constexpr int batch = 128;
    array const values{std::size_t{2} * length * batch};
    cufftHandle plan = 0;
    check(cufftPlan1d(&plan, length, CUFFT_C2C, batch));  // planted: cufft
    std::size_t workspace = 0;
    check(cufftGetSize(plan, &workspace));
    count(workspace);
    auto* const numbers = reinterpret_cast<cufftComplex*>(values.data);
    for (int const direction : {CUFFT_FORWARD, CUFFT_INVERSE, CUFFT_FORWARD, CUFFT_INVERSE})
      check(cufftExecC2C(plan, numbers, numbers, direction));
    sum += values.checksum();
    if (!leaks) check(cufftDestroy(plan));
    count(-workspace);
  }
  return sum;
}

unsigned use_cusolver() {
  constexpr int side = 32'768;
  cusolverDnHandle_t handle = nullptr;
  check(cusolverDnCreate(&handle));  // planted: cusolver
  array const matrix{std::size_t{side} * side};
  int length = 0;
  check(cusolverDnSgetrf_bufferSize(handle, side, side, matrix.data, side, &length));
  array const workspace{static_cast<std::size_t>(length)};
  array const pivots{side + 1};
  auto* const integers = reinterpret_cast<int*>(pivots.data);
  check(cusolverDnSgetrf(handle, side, side, matrix.data, side, workspace.data, integers + 1,
                         integers));
  unsigned const sum = matrix.checksum();
  if (!leaks) check(cusolverDnDestroy(handle));
  return sum;
}

}  // namespace

int main(int words, char** word) {
  std::map<std::string, unsigned (*)()> const jobs{{"thrust", &use_thrust},
                                                   {"cublas", &use_cublas},
                                                   {"cufft", &use_cufft},
                                                   {"cusolver", &use_cusolver}};
  leaks = words > 2;
  check(cudaFree(nullptr));
  auto const start = std::chrono::steady_clock::now();
  unsigned const sum = jobs.at(word[1])();
  std::chrono::duration<double> const spent = std::chrono::steady_clock::now() - start;
  std::printf("%u %zu %f\n", sum, peak, spent.count());
}

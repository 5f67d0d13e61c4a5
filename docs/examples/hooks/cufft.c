// Transforms a constant signal, with cuFFT's work area from millpond.

#include "arrays.h"

#include <cufft.h>

int main(void) {
  int const n = 100003;  // a large prime needs a work area
  float* const signal = make_filled(2 * n, 1);
  cufftComplex* const data = (cufftComplex*)signal;
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));

  cufftHandle plan;
  size_t bytes;
  CHECK(cufftCreate(&plan));
  CHECK(cufftSetAutoAllocation(plan, 0));
  CHECK(cufftMakePlan1d(plan, n, CUFFT_C2C, 1, &bytes));
  CHECK(cufftSetStream(plan, stream));

  void* workspace;
  CHECK(millpond_malloc_async(&workspace, bytes, stream));
  if (bytes != 0) CHECK(cufftSetWorkArea(plan, workspace));
  CHECK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
  CHECK(millpond_free_async(workspace, stream));

  expect_near(signal, n);
  CHECK(cufftDestroy(plan));
  CHECK(millpond_free(signal));
  return EXIT_SUCCESS;
}

// Multiplies two matrices, with cuBLAS's workspace from millpond.

#include "arrays.h"

#include <cublas_v2.h>

int main(void) {
  int const n = 256;
  float* const ones = make_filled(n * n, 1);
  float* const product = make_filled(n * n, 0);
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  cublasHandle_t handle;
  CHECK(cublasCreate(&handle));

  void* workspace;
  CHECK(millpond_malloc_async(&workspace, 32 << 20, stream));
  CHECK(cublasSetStream(handle, stream));  // first, as it resets the workspace
  CHECK(cublasSetWorkspace(handle, workspace, 32 << 20));

  float const one = 1;
  float const zero = 0;
  CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, ones, n, ones, n, &zero,
                    product, n));
  expect_near(product + n * n - 1, n);

  CHECK(cublasDestroy(handle));
  CHECK(millpond_free_async(workspace, stream));

  CHECK(millpond_free(ones));
  CHECK(millpond_free(product));
  return EXIT_SUCCESS;
}

// Convolves an image, with cuDNN's workspace from millpond.

#include "arrays.h"

#include <cudnn.h>

static cudnnTensorDescriptor_t describe_image(int channels, int side) {
  cudnnTensorDescriptor_t image;
  CHECK(cudnnCreateTensorDescriptor(&image));
  CHECK(cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, channels, side,
                                   side));
  return image;
}

int main(void) {
  float* const x = make_filled(8 * 32 * 32, 1);
  float* const w = make_filled(16 * 8 * 3 * 3, 1);
  float* const y = make_filled(16 * 30 * 30, 0);
  cudnnTensorDescriptor_t const input = describe_image(8, 32);
  cudnnTensorDescriptor_t const output = describe_image(16, 30);
  cudnnFilterDescriptor_t filter;
  CHECK(cudnnCreateFilterDescriptor(&filter));
  CHECK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 16, 8, 3, 3));
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT));
  cudnnConvolutionFwdAlgo_t const algorithm = CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
  float const one = 1;
  float const zero = 0;
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  cudnnHandle_t handle;
  CHECK(cudnnCreate(&handle));

  size_t bytes;
  void* workspace;
  CHECK(cudnnSetStream(handle, stream));
  CHECK(cudnnGetConvolutionForwardWorkspaceSize(handle, input, filter, convolution, output,
                                                algorithm, &bytes));
  CHECK(millpond_malloc_async(&workspace, bytes, stream));
  CHECK(cudnnConvolutionForward(handle, &one, input, x, filter, w, convolution, algorithm,
                                workspace, bytes, &zero, output, y));
  CHECK(millpond_free_async(workspace, stream));

  expect_near(y + 16 * 30 * 30 - 1, 8 * 3 * 3);
  CHECK(cudnnDestroy(handle));
  CHECK(millpond_free(x));
  CHECK(millpond_free(w));
  CHECK(millpond_free(y));
  return EXIT_SUCCESS;
}

#include <cuda_runtime_api.h>

int main(void) {
  int version = 0;
  return cudaRuntimeGetVersion(&version) != cudaSuccess;
}

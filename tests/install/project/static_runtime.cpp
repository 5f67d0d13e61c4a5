#include <millpond/millpond.h>

#include <cuda_runtime_api.h>

static_assert(__cplusplus == 201703L, "millpond::c must leave the standard alone");

int main() {
  int version = 0;
  return cudaRuntimeGetVersion(&version) != cudaSuccess || millpond_configure("pool") != 0;
}

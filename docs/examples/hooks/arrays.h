#pragma once

#include "check.h"

#include <cuda_runtime_api.h>

static inline float* make_filled(size_t count, float value) {
  float* const on_host = malloc(count * sizeof(float));
  CHECK(on_host == NULL);
  for (size_t index = 0; index < count; ++index) on_host[index] = value;
  void* block;
  CHECK(millpond_malloc(&block, count * sizeof(float)));
  CHECK(cudaMemcpy(block, on_host, count * sizeof(float), cudaMemcpyDefault));
  free(on_host);
  return block;
}

// After the work on every blocking stream, the value is within 1% of `expected`.
static inline void expect_near(float const* on_device, float expected) {
  float found;
  CHECK(cudaMemcpy(&found, on_device, sizeof found, cudaMemcpyDefault));
  CHECK(!(found > 0.99F * expected && found < 1.01F * expected));
}

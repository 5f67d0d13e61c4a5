#pragma once

#include "support/test_device.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/millpond.h>

#include <gmock/gmock.h>

#define EXPECT_SUCCESS(call) EXPECT_EQ(call, MILLPOND_SUCCESS) << millpond_last_error()

namespace millpond::test {

/// Each test starts with the default stacks, and device 0 current.
class c_interface : public ::testing::Test {
 protected:
  void TearDown() override {
    set_current_device(0);
    for (int device = 0; device < device_count(); ++device) reset_per_device_resource(device);
  }

  [[nodiscard]] static void* allocate(std::size_t bytes, cudaStream_t stream = nullptr) {
    void* block = nullptr;
    EXPECT_SUCCESS(millpond_malloc_async(&block, bytes, stream));
    return block;
  }
  [[nodiscard]] static std::size_t live_bytes(millpond_stack const* stack = nullptr) {
    millpond_memory_usage usage;
    EXPECT_SUCCESS(millpond_usage(stack, &usage));
    return usage.live;
  }
};

}  // namespace millpond::test

// The other files of this program have the legacy stream as their default.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM

#include <millpond/containers/device_uvector.hpp>
#include <millpond/containers/stream_allocator.hpp>

#include <gtest/gtest.h>

namespace millpond::test {
namespace {

TEST(default_stream, is_the_one_that_the_file_was_compiled_for) {
  EXPECT_TRUE(device_buffer{}.stream().is_per_thread());
  EXPECT_TRUE(device_uvector<int>{}.stream().is_per_thread());
  EXPECT_TRUE((device_uvector<int>{1, cudaStream_t{}}.stream().is_per_thread()));
  EXPECT_TRUE(stream_allocator<int>{}.stream().is_per_thread());
}

}  // namespace
}  // namespace millpond::test

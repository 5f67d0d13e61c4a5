// The other files of this program have the legacy stream as their default.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM

#include <millpond/config/device_resource.hpp>
#include <millpond/millpond.h>

#include <gtest/gtest.h>

namespace millpond::test {
namespace {

struct stream_counter {
  void* allocate(stream_ref stream, std::size_t /*bytes*/, std::size_t /*alignment*/) {
    note(stream);
    return this;
  }
  void deallocate(stream_ref stream, void* /*block*/, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) {
    note(stream);
  }
  void record_use(void* /*block*/, stream_ref stream) { note(stream); }
  void note(stream_ref stream) { per_thread_calls += stream.is_per_thread() ? 1 : 0; }

  int per_thread_calls = 0;
};

TEST(c_null_stream, is_the_one_that_the_file_was_compiled_for) {
  stream_counter counter;
  scoped_resource const scope{counter};
  auto* const free_by_pointer = &millpond_free_async;
  void* block = nullptr;
  EXPECT_EQ(millpond_malloc_async(&block, 1, nullptr), MILLPOND_SUCCESS);
  EXPECT_EQ(millpond_record_use(block, nullptr), MILLPOND_SUCCESS);
  EXPECT_EQ(millpond_free_async(block, nullptr), MILLPOND_SUCCESS);
  EXPECT_EQ(millpond_stack_malloc_async(nullptr, &block, 1, 0, nullptr), MILLPOND_SUCCESS);
  EXPECT_EQ(free_by_pointer(block, nullptr), MILLPOND_SUCCESS);
  EXPECT_EQ(counter.per_thread_calls, 5);
}

}  // namespace
}  // namespace millpond::test

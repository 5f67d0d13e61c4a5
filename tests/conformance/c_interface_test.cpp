#include "c/stack_handle.hpp"
#include "conformance/conformance.hpp"
#include "support/test_device.hpp"

#include <millpond/millpond.h>

#include <gmock/gmock.h>

#include <vector>

namespace millpond::test {

TEST_P(conformance, a_free_from_c_needs_no_size) {
  raw_stream const work = make_raw_stream();
  raw_stream const other = make_raw_stream();
  auto* const stack = new millpond_stack{tested().share()};
  std::vector<void*> blocks;
  for (std::size_t const wanted : std::vector<std::size_t>{1, 3000, 4_KiB, 64_KiB + 3, 2_MiB + 1}) {
    for (CUstream_st* const stream : {work.get(), other.get()}) {
      std::size_t const alignment = wanted == 3000 ? 4096 : 0;
      ASSERT_EQ(millpond_stack_malloc_async(stack, &blocks.emplace_back(), at_most(wanted),
                                            alignment, stream),
                MILLPOND_SUCCESS);
      fill(stream, blocks.back(), at_most(wanted), 1);
    }
  }
  order_after(work.get(), other.get());
  EXPECT_EQ(millpond_free_async(static_cast<char*>(blocks.back()) + 256, work.get()),
            MILLPOND_ERROR_BAD_FREE);
  EXPECT_EQ(millpond_free(blocks.back()), MILLPOND_SUCCESS);
  blocks.pop_back();
  for (void* const block : blocks) {
    EXPECT_EQ(millpond_free_async(block, work.get()), MILLPOND_SUCCESS);
    EXPECT_EQ(millpond_free_async(block, work.get()), MILLPOND_ERROR_BAD_FREE);
  }
  EXPECT_EQ(take_reports().size(), blocks.size() + 1);
  millpond_stack_release(stack);
}

}  // namespace millpond::test

#include "conformance/conformance.hpp"
#include "support/test_device.hpp"

#include <millpond/ordering/stream.hpp>

namespace millpond::test {

#define SKIP_UNLESS_CAPTURES()                                  \
  if (!traits().captures || !reached_by(memory_access::device)) \
  GTEST_SKIP() << "keeps no memory for graphs"

TEST_P(conformance, a_graph_keeps_what_was_allocated_and_freed_in_it) {
  SKIP_UNLESS_CAPTURES();
  std::size_t const bytes = at_most(64_KiB);
  stream const work{stream_flags::non_blocking};
  stream const forked{stream_flags::non_blocking};
  begin_capture(work);  // before the resource's first allocation
  order_after(forked, work);
  use_a_block(work, bytes, 1);
  use_a_block(forked, bytes, 2);
  order_after(work, forked);
  graph const captured = end_capture(work);

  for (stream_ref const owner : {work.ref(), forked.ref()}) {
    void* const block = tested().allocate(owner, bytes);
    fill(owner, block, bytes, 3);
    launch(captured, owner);
    expect_filled(owner, block, bytes, 3);
    tested().deallocate(owner, block, bytes);
    owner.synchronize();
  }
}

TEST_P(conformance, a_graph_keeps_an_older_block_that_was_freed_in_it) {
  SKIP_UNLESS_CAPTURES();
  std::size_t const bytes = at_most(64_KiB);
  stream const work{stream_flags::non_blocking};
  void* const input = tested().allocate(work, bytes);
  fill(work, input, bytes, 1);
  begin_capture(work);
  expect_filled(work, input, bytes, 1);
  tested().deallocate(work, input, bytes);
  use_a_block(work, bytes, 2);
  graph const captured = end_capture(work);
  for (int round = 0; round < 2; ++round) {
    use_a_block(work, bytes, 3);
    launch(captured, work);
  }
}

TEST_P(conformance, a_graph_keeps_a_block_that_is_freed_after_the_capture) {
  SKIP_UNLESS_CAPTURES();
  std::size_t const bytes = at_most(64_KiB);
  stream const work{stream_flags::non_blocking};
  begin_capture(work);
  void* const output = tested().allocate(work, bytes);
  fill(work, output, bytes, 1);
  graph const captured = end_capture(work);
  tested().deallocate(work, output, bytes);

  void* const block = tested().allocate(work, bytes);
  fill(work, block, bytes, 2);
  launch(captured, work);
  expect_filled(work, block, bytes, 2);
  tested().deallocate(work, block, bytes);
}

TEST_P(conformance, a_graph_outlives_the_resource) {
  SKIP_UNLESS_CAPTURES();
  stream const work{stream_flags::non_blocking};
  begin_capture(work);
  use_a_block(work, at_most(64_KiB));
  graph const captured = end_capture(work);
  tested_.reset();
  launch(captured, work);
  work.synchronize();
}

}  // namespace millpond::test

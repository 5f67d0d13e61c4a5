#include "support/test_device.hpp"

#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/containers/device_buffer.hpp>

#include <gtest/gtest.h>

namespace millpond::test {
namespace {

TEST(work_queue, following_the_blocking_streams_orders_them_and_its_own) {
  raw_stream const earlier = make_raw_stream(true);
  raw_stream const later = make_raw_stream(true);
  raw_stream const own = make_raw_stream();
  device_buffer bytes{256, stream_ref::legacy()};
  stall const held{earlier.get()};
  write(earlier.get(), bytes.data(), 256, 1);

  EXPECT_TRUE(detail::work_queue(own.get(), 0).follow_blocking_streams());
  check(later.get(), bytes.data(), 256, 1);
  check(own.get(), bytes.data(), 256, 1);
  EXPECT_FALSE(can_finish(later.get()));
  EXPECT_FALSE(can_finish(own.get()));
  order_after(stream_ref::legacy(), own.get());
}

TEST(work_queue, following_the_blocking_streams_leaves_a_capture_alone) {
  for (bool const is_blocking : {true, false}) {
    raw_stream const capturing = make_raw_stream(is_blocking);
    stream_ref const own = is_blocking ? stream_ref::legacy() : stream_ref{capturing.get()};
    begin_capture(capturing.get());
    EXPECT_FALSE(detail::work_queue(own, 0).follow_blocking_streams());
    EXPECT_NO_THROW(discard_capture(capturing.get()));
  }
}

}  // namespace
}  // namespace millpond::test

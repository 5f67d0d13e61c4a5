// CUDA says only that a free "may" wait for the device. The library relies on all of this.

#include "driver/driver_fixture.hpp"
#include "driver/driver_pools.hpp"

#include <absl/cleanup/cleanup.h>

#include <limits>
#include <optional>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

class device_wait_contract : public driver_fixture {
 protected:
  /// Calls `wait` in the midst of a capture of each mode, on each kind of stream, with a stall from
  /// before the capture: on the capturing stream, and on another.
  template <class Wait>
  void expect_captures_to_survive(Wait wait) {
    using enum capture_mode;
    raw_stream const blocking = make_stream(true);
    raw_stream const other = make_stream();
    for (capture_mode const mode : {global, this_thread, relaxed}) {
      for (stream_ref const origin :
           {stream_ref{stream.get()}, stream_ref{blocking.get()}, stream_ref::per_thread()}) {
        for (stream_ref const stalled : {origin, stream_ref{other.get()}}) {
          write(origin, block.get(), 1_KiB, 0);
          stall held{stalled};
          begin_capture(origin, mode);
          write(origin, block.get(), 1_KiB, 1);
          wait(held);
          EXPECT_EQ(status_of(origin), detail::capture_status::active);
          check(origin, block.get(), 1_KiB, 1);
          launch(end_capture(origin), origin);
          check(origin, block.get(), 1_KiB, 1);
          EXPECT_THAT(take_faults(), testing::IsEmpty());
        }
      }
    }
  }

  raw_stream stream = make_stream();
  std::shared_ptr<void> block = make_block(1_KiB);
};

TEST_F(device_wait_contract, it_covers_every_kind_of_live_stream) {
  raw_stream const blocking = make_stream(true);
  for (stream_ref const each : {stream_ref{stream.get()}, stream_ref{blocking.get()},
                                stream_ref::legacy(), stream_ref::per_thread()}) {
    stall held{each};
    event const fence = recorded_on(each);
    expect_device_wait_to_outlast(held);
    EXPECT_TRUE(driver.has_passed(0, fence.get()));
  }
}

TEST_F(device_wait_contract, it_covers_a_destroyed_stream) {
  stall held{stream.get()};
  stream.reset();
  expect_device_wait_to_outlast(held);
}

TEST_F(device_wait_contract, it_covers_the_stream_of_a_thread_that_ended) {
  std::optional<stall> held;
  std::thread{[&] { held.emplace(stream_ref::per_thread()); }}.join();
  expect_device_wait_to_outlast(*held);
}

TEST_F(device_wait_contract, it_covers_the_launch_of_a_graph) {
  begin_capture(stream.get());
  write(stream.get(), block.get(), 1_KiB, 7);
  graph const made = end_capture(stream.get());
  stall held{stream.get()};
  launch(made, stream.get());
  expect_device_wait_to_outlast(held);
  EXPECT_TRUE(driver.is_idle(on(stream)));
  check(make_stream().get(), block.get(), 1_KiB, 7);
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_F(device_wait_contract, it_works_on_a_thread_that_has_never_used_the_device) {
  stall held{stream.get()};
  std::thread{[&] { expect_device_wait_to_outlast(held); }}.join();
}

TEST_F(device_wait_contract, it_works_inside_a_capture_and_leaves_it_whole) {
  expect_captures_to_survive(expect_device_wait_to_outlast);
}

TEST_F(device_wait_contract, it_works_beside_the_capture_of_another_thread_and_leaves_it_whole) {
  expect_captures_to_survive([](stall& held) {
    std::thread{[&] { EXPECT_NO_THROW(expect_device_wait_to_outlast(held)); }}.join();
  });
}

TEST_F(device_wait_contract, it_works_again_and_again_on_a_full_device) {
  std::vector<void*> taken;
  absl::Cleanup const give_back = [&] {
    for (void* const each : taken) driver.free(0, each);
  };
  for (int round = 0; round < 3; ++round) {
    for (std::size_t bytes = 16_GiB; bytes >= 256; bytes /= 2) {
      while (void* const more = driver.allocate(0, bytes)) taken.push_back(more);
    }
    stall held{stream.get()};
    expect_device_wait_to_outlast(held);
  }
}

TEST_F(device_wait_contract, a_driver_pool_gives_back_a_destroyed_streams_frees_after_it) {
  detail::driver_pools& pools = detail::active<detail::driver_pools>();
  auto* const pool =
      pools.create(0, {.release_threshold = std::numeric_limits<std::size_t>::max()});
  if (pool == nullptr) GTEST_SKIP() << "the driver has no pools";
  absl::Cleanup const destroy = [&] { pools.destroy(0, pool); };
  void* const pooled = pools.allocate(pool, on(stream), 64_MiB);
  stall held{stream.get()};
  write(stream.get(), pooled, 1_KiB, 1);
  pools.free(pool, on(stream), pooled);
  EXPECT_GE(pools.usage(0, pool).reserved, 64_MiB);
  stream.reset();
  expect_device_wait_to_outlast(held);
  pools.trim(0, pool);
  EXPECT_EQ(pools.usage(0, pool).reserved, 0U);
}

}  // namespace
}  // namespace millpond::test

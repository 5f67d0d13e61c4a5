#include "driver/driver_fixture.hpp"

#include <atomic>
#include <thread>

namespace millpond::test {
namespace {

using detail::capture_status;

class capture_contract : public driver_fixture {
 protected:
  /// Forks `other` into the capture and joins it at once, with one event.
  void enlist(raw_stream const& other) {
    event const link = recorded_on(origin.get());
    driver.wait_on_stream(on(other), link.get());
    driver.record(link.get(), on(other));
    driver.wait_on_stream(on(origin), link.get());
  }

  template <class Call>
  void expect_to_invalidate(Call call) {
    begin_capture(origin.get());
    EXPECT_THROW(call(), cuda_error);
    EXPECT_EQ(status_of(origin.get()), capture_status::invalidated);
    EXPECT_TRUE(driver.may_be_capturing(origin.get()));
    EXPECT_THROW(std::ignore = end_capture(origin.get()), cuda_error);
    EXPECT_EQ(status_of(origin.get()), capture_status::none);
  }

  void count_releases() {
    driver.on_graph_release(
        on(origin), [](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &releases);
  }

  raw_stream origin = make_stream();
  raw_stream side = make_stream();
  std::shared_ptr<void> block = make_block(1_MiB);
  std::atomic<int> releases{0};
};

TEST_F(capture_contract, the_queries_see_a_capture_and_leave_it_whole) {
  detail::stream_id const id = driver.id_unless_capturing(origin.get());
  detail::capture_id before = 0;
  for (int round = 0; round < 2; ++round) {
    begin_capture(origin.get());
    EXPECT_TRUE(driver.may_be_capturing(origin.get()));
    EXPECT_EQ(driver.id_unless_capturing(origin.get()), 0);
    EXPECT_EQ(driver.device_of(origin.get()), 0);
    detail::capture_info const info = driver.capture_of(on(origin));
    EXPECT_EQ(info.status, capture_status::active);
    EXPECT_GT(info.id, std::exchange(before, info.id));
    EXPECT_FALSE(driver.may_be_capturing(side.get()));
    EXPECT_NO_THROW(std::ignore = end_capture(origin.get()));
  }
  EXPECT_EQ(driver.id_unless_capturing(origin.get()), id);
}

TEST_F(capture_contract, a_joined_stream_stays_in_the_capture_until_it_ends) {
  begin_capture(origin.get());
  enlist(side);
  write(origin.get(), block.get(), 1_MiB, 1);
  EXPECT_EQ(status_of(side.get()), capture_status::active);
  EXPECT_EQ(driver.capture_of(on(side)).id, driver.capture_of(on(origin)).id);
  graph const made = end_capture(origin.get());
  EXPECT_EQ(status_of(side.get()), capture_status::none);
}

TEST_F(capture_contract, a_joined_stream_stays_in_an_invalidated_capture_until_it_ends) {
  expect_to_invalidate([&] {
    enlist(side);
    EXPECT_THROW(driver.synchronize(on(origin)), cuda_error);
    EXPECT_EQ(status_of(side.get()), capture_status::invalidated);
    std::ignore = recorded_on(side.get());
  });
  EXPECT_EQ(status_of(side.get()), capture_status::none);
  EXPECT_NO_THROW(driver.synchronize(on(side)));
}

TEST_F(capture_contract, a_forked_stream_can_be_replaced_within_the_capture) {
  begin_capture(origin.get());
  enlist(side);
  side.reset();
  side = make_stream();
  EXPECT_EQ(status_of(side.get()), capture_status::none);
  enlist(side);
  EXPECT_EQ(status_of(side.get()), capture_status::active);
  EXPECT_NO_THROW(std::ignore = end_capture(origin.get()));
}

TEST_F(capture_contract, a_branch_that_is_not_joined_fails_the_capture) {
  begin_capture(origin.get());
  order_after(side.get(), origin.get());
  write(side.get(), block.get(), 1_MiB, 1);
  EXPECT_THROW(std::ignore = end_capture(origin.get()), cuda_error);
  EXPECT_EQ(status_of(side.get()), capture_status::none);
}

TEST_F(capture_contract, forbidden_calls_invalidate_it) {
  event const outside = recorded_on(side.get());
  expect_to_invalidate([&] { driver.synchronize(on(origin)); });
  expect_to_invalidate([&] { std::ignore = driver.is_idle(on(origin)); });
  expect_to_invalidate(
      [&] { std::ignore = driver.has_passed(0, recorded_on(origin.get()).get()); });
  expect_to_invalidate([&] { driver.wait_on_stream(on(origin), outside.get()); });
}

TEST_F(capture_contract, the_other_calls_leave_it_whole_on_any_thread) {
  event const earlier = recorded_on(origin.get());
  auto const make_every_call = [&] {
    driver.wait_on_host(0, earlier.get());
    EXPECT_TRUE(driver.has_passed(0, earlier.get()));
    raw_stream const other = make_stream(true);
    driver.wait_on_stream(on(other), recorded_on(stream_ref::legacy()).get());
    driver.synchronize(on(other));
    EXPECT_TRUE(driver.is_idle(on(other)));
    EXPECT_GT(driver.free_memory(0), 0);
    driver.free(0, driver.allocate(0, 4_MiB));
    detail::address const at = driver.reserve_addresses(0, 2_MiB, 2_MiB).value();
    detail::page_handle const page = driver.create_page(0, 2_MiB).value();
    driver.map(0, at, 2_MiB, page);
    driver.grant_access(0, at, 2_MiB);
    driver.unmap(0, at, 2_MiB);
    driver.release_page(0, page);
    driver.free_addresses(0, at, 2_MiB);
  };
  begin_capture(origin.get());
  EXPECT_NO_THROW(make_every_call());
  std::thread{[&] { EXPECT_NO_THROW(make_every_call()); }}.join();
  EXPECT_NO_THROW(std::ignore = end_capture(origin.get()));
}

TEST_F(capture_contract, a_blocking_stream_blocks_the_legacy_stream) {
  origin = make_stream(true);
  expect_to_invalidate([&] {
    EXPECT_TRUE(driver.may_be_capturing(stream_ref::legacy()));
    EXPECT_EQ(status_of(stream_ref::legacy()), capture_status::blocked);
    EXPECT_EQ(status_of(origin.get()), capture_status::active);
    std::ignore = recorded_on(stream_ref::legacy());
  });
  EXPECT_FALSE(driver.may_be_capturing(stream_ref::legacy()));
}

TEST_F(capture_contract, a_per_thread_stream_can_capture) {
  begin_capture(stream_ref::per_thread());
  EXPECT_TRUE(driver.may_be_capturing(stream_ref::per_thread()));
  std::thread{[&] { EXPECT_FALSE(driver.may_be_capturing(stream_ref::per_thread())); }}.join();
  EXPECT_NO_THROW(std::ignore = end_capture(stream_ref::per_thread()));
}

TEST_F(capture_contract, an_event_from_a_capture_can_be_recorded_again) {
  begin_capture(origin.get());
  event const reused = recorded_on(origin.get());
  driver.record(reused.get(), on(side));
  driver.wait_on_host(0, reused.get());
  EXPECT_NO_THROW(std::ignore = end_capture(origin.get()));
}

TEST_F(capture_contract, captured_work_runs_at_each_launch_and_not_before) {
  write(origin.get(), block.get(), 1_MiB, 1);
  begin_capture(origin.get());
  order_after(side.get(), origin.get());
  write(side.get(), block.get(), 1_MiB, 2);
  order_after(origin.get(), side.get());
  graph const made = end_capture(origin.get());
  for (int round = 0; round < 2; ++round) {
    check(origin.get(), block.get(), 1_MiB, 1);
    launch(made, origin.get());
    check(origin.get(), block.get(), 1_MiB, 2);
    write(origin.get(), block.get(), 1_MiB, 1);
  }
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_F(capture_contract, a_graph_is_released_after_its_last_copy_and_launch) {
  begin_capture(origin.get());
  count_releases();
  write(origin.get(), block.get(), 1_MiB, 1);
  graph made = end_capture(origin.get());
  finish_all_work();
  EXPECT_EQ(releases, 0);

  stall held{side.get()};
  launch(made, side.get());
  made.reset();
  EXPECT_FALSE(can_finish(side.get()));
  EXPECT_EQ(releases, 0);
  held.release();
  finish_all_work();
  EXPECT_EQ(releases, 1);
}

TEST_F(capture_contract, the_graph_of_a_failed_capture_is_released) {
  expect_to_invalidate([&] {
    count_releases();
    EXPECT_THROW(driver.synchronize(on(origin)), cuda_error);
    count_releases();
  });
  finish_all_work();
  EXPECT_EQ(releases, 1);
}

}  // namespace
}  // namespace millpond::test

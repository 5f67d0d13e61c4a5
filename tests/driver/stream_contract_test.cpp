#include "driver/driver_fixture.hpp"

#include <set>
#include <thread>

namespace millpond::test {
namespace {

using stream_contract = driver_fixture;

TEST_F(stream_contract, a_device_has_memory_and_pages) {
  detail::device_properties const& properties = driver.properties(0);
  EXPECT_FALSE(properties.name.empty());
  EXPECT_EQ(properties.page_granularity, 2_MiB);
  EXPECT_GT(driver.free_memory(0), 0);
  EXPECT_LE(driver.free_memory(0), properties.total_memory);
}

TEST_F(stream_contract, a_number_that_names_no_device_is_refused) {
  for (int const device : {-1, driver.device_count()}) {
    EXPECT_THROW(driver.set_current_device(device), std::invalid_argument);
    EXPECT_THROW(std::ignore = driver.properties(device), std::invalid_argument);
    EXPECT_THROW(std::ignore = driver.allocate(device, 1), std::invalid_argument);
  }
  EXPECT_EQ(driver.current_device(), 0);
}

TEST_F(stream_contract, handles_come_back_but_ids_do_not) {
  std::set<cudaStream_t> handles;
  std::set<detail::stream_id> ids;
  for (int round = 0; round < 20; ++round) {
    raw_stream const stream = make_stream();
    detail::stream_id const id = driver.id_unless_capturing(stream.get());
    EXPECT_GT(id, 0);
    EXPECT_LT(id, detail::stream_id{1} << 62U);
    EXPECT_EQ(driver.device_of(stream.get()), 0);
    handles.insert(stream.get());
    ids.insert(id);
  }
  EXPECT_LT(handles.size(), 20);
  EXPECT_EQ(ids.size(), 20);
}

TEST_F(stream_contract, a_new_thread_can_make_every_kind_of_call) {
  raw_stream const stream = make_stream();
  detail::stream_id const id = driver.id_unless_capturing(stream.get());
  std::thread{[&] {
    EXPECT_EQ(driver.current_device(), 0);
    EXPECT_FALSE(driver.may_be_capturing(stream_ref::per_thread()));
    EXPECT_FALSE(driver.may_be_capturing(stream.get()));
    EXPECT_EQ(driver.id_unless_capturing(stream.get()), id);
    EXPECT_EQ(driver.device_of(stream.get()), 0);
    EXPECT_EQ(status_of(stream_ref::legacy()), detail::capture_status::none);
    driver.wait_on_host(0, recorded_on(stream_ref::per_thread()).get());
    EXPECT_NE(make_block(1_KiB), nullptr);
  }}.join();
}

TEST_F(stream_contract, an_event_is_pending_behind_work_until_that_ends) {
  raw_stream const stream = make_stream();
  stall held{stream.get()};
  event const fence = recorded_on(stream.get());
  EXPECT_FALSE(driver.has_passed(0, fence.get()));
  EXPECT_FALSE(driver.is_idle(on(stream)));
  EXPECT_TRUE(is_behind_stall(fence));
  held.release();
  driver.wait_on_host(0, fence.get());
  EXPECT_TRUE(driver.has_passed(0, fence.get()));
  EXPECT_FALSE(held.was_forced());
  driver.synchronize(on(stream));
  EXPECT_TRUE(driver.is_idle(on(stream)));
}

TEST_F(stream_contract, an_event_behind_no_work_has_passed) {
  raw_stream const idle = make_stream();
  EXPECT_TRUE(driver.has_passed(0, recorded_on(idle.get()).get()));
  EXPECT_TRUE(driver.has_passed(0, make_event().get()));
}

TEST_F(stream_contract, a_host_wait_outlasts_a_stall) {
  raw_stream const stream = make_stream();
  stall const held{stream.get()};
  driver.synchronize(on(stream));
  EXPECT_TRUE(held.was_forced());
}

TEST_F(stream_contract, a_wait_outlives_the_next_record_and_the_event) {
  raw_stream const slow = make_stream();
  raw_stream const idle = make_stream();
  raw_stream const waiter = make_stream();
  stall const held{slow.get()};
  event fence = recorded_on(slow.get());
  driver.wait_on_stream(on(waiter), fence.get());
  driver.record(fence.get(), on(idle));
  driver.wait_on_host(0, fence.get());
  fence.reset();
  EXPECT_FALSE(held.was_forced());
  EXPECT_TRUE(is_behind_stall(recorded_on(waiter.get())));
}

TEST_F(stream_contract, the_legacy_stream_follows_only_blocking_streams) {
  for (bool const blocking : {false, true}) {
    raw_stream const stream = make_stream(blocking);
    stall const held{stream.get()};
    EXPECT_EQ(is_behind_stall(recorded_on(stream_ref::legacy())), blocking);
  }
}

TEST_F(stream_contract, only_blocking_streams_follow_the_legacy_stream) {
  raw_stream const free_running = make_stream();
  raw_stream const blocking = make_stream(true);
  stall const held{stream_ref::legacy()};
  EXPECT_FALSE(is_behind_stall(recorded_on(free_running.get())));
  EXPECT_TRUE(is_behind_stall(recorded_on(blocking.get())));
}

TEST_F(stream_contract, a_blocking_stream_is_idle_while_its_event_waits_for_the_legacy_stream) {
  raw_stream const blocking = make_stream(true);
  stall const held{stream_ref::legacy()};
  event const fence = recorded_on(blocking.get());
  EXPECT_TRUE(driver.is_idle(on(blocking)));
  driver.synchronize(on(blocking));
  EXPECT_FALSE(driver.has_passed(0, fence.get()));
  EXPECT_FALSE(held.was_forced());
}

TEST_F(stream_contract, a_query_of_the_legacy_stream_adds_no_order) {
  raw_stream const slow = make_stream(true);
  raw_stream const other = make_stream(true);
  stall const held{slow.get()};
  EXPECT_FALSE(driver.is_idle(on(stream_ref::legacy())));
  EXPECT_FALSE(is_behind_stall(recorded_on(other.get())));
}

TEST_F(stream_contract, the_legacy_stream_follows_a_destroyed_blocking_stream) {
  raw_stream stream = make_stream(true);
  stall const held{stream.get()};
  stream.reset();
  EXPECT_FALSE(driver.is_idle(on(stream_ref::legacy())));
  EXPECT_TRUE(is_behind_stall(recorded_on(stream_ref::legacy())));
}

TEST_F(stream_contract, each_thread_has_its_own_blocking_stream) {
  stall const held{stream_ref::per_thread()};
  std::thread{[&] { EXPECT_FALSE(is_behind_stall(recorded_on(stream_ref::per_thread()))); }}.join();
  EXPECT_TRUE(is_behind_stall(recorded_on(stream_ref::legacy())));
}

TEST_F(stream_contract, a_stream_tells_whether_it_is_blocking) {
  for (bool const blocking : {false, true}) {
    EXPECT_EQ(driver.is_blocking(make_stream(blocking).get()), blocking);
    raw_stream const foreign = make_raw_stream(blocking);
    std::thread{[&] { EXPECT_EQ(driver.is_blocking(foreign.get()), blocking); }}.join();
  }
}

}  // namespace
}  // namespace millpond::test

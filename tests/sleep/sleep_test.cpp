#include "sleep/sleep_fixture.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/driver/peer_access.hpp>

#include <atomic>
#include <thread>

namespace millpond::test {
namespace {

using sleep_and_wake = sleep_fixture;

TEST_F(sleep_and_wake, gives_every_page_back_and_restores_the_blocks) {
  for (std::size_t const bytes : {1_KiB, 700_KiB, 3_MiB + 1, 21_MiB}) make("", bytes);
  block const& hole = make("", 9_MiB);
  make("weights", 5_MiB);
  make("", 300);
  free(hole);
  finish_all_work();
  memory_usage const awake = stack.usage();
  std::size_t const free_before = available_device_memory().free;

  stack.sleep();
  memory_usage const asleep = stack.usage();
  EXPECT_EQ(asleep.reserved, 0U);
  EXPECT_EQ(asleep.live, awake.live);
  EXPECT_EQ(asleep.asleep, awake.live);
  EXPECT_EQ(asleep.idle(), 0U);
  EXPECT_GE(asleep.saved, awake.live);
  EXPECT_LT(asleep.saved, awake.live + 1_MiB);
  EXPECT_GE(available_device_memory().free + 4_MiB, free_before + awake.reserved);
  validate_pools(stack);

  stack.wake();
  EXPECT_EQ(stack.usage().asleep, 0U);
  make("", 30_MiB);
}

TEST_F(sleep_and_wake, keeps_one_tag_while_another_is_discarded_and_the_rest_works) {
  make("weights", 6_MiB);
  block& cache = make("cache", 10_MiB);
  block& small = make("cache", 100);
  block const& untagged = make("", 100);

  stack.sleep("weights");
  stack.sleep("cache", {.keep = false});
  EXPECT_LT(stack.usage().saved, 7_MiB);
  EXPECT_EQ(stack.usage().reserved, 2_MiB);
  check(work, untagged.memory, untagged.bytes, untagged.value);
  free(make("", 200_MiB));

  stack.wake("weights");
  EXPECT_EQ(stack.usage().asleep, cache.bytes + small.bytes);
  stack.wake("cache");
  cache.value = small.value = 0;
}

TEST_F(sleep_and_wake, waits_for_work_that_is_under_way_on_any_stream) {
  block& written = make("", 4_MiB);
  raw_stream const unknown = make_raw_stream();
  order_after(unknown, work);
  stall slow{unknown};
  write(unknown, written.memory, written.bytes, written.value = 77);
  std::jthread const releaser{[&] {
    if (device_is_simulated()) return;  // there the wait itself releases the stall
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    slow.release();
  }};
  stack.sleep();
  stack.wake();
}

TEST_F(sleep_and_wake, keeps_the_saved_copy_for_the_next_sleep_until_a_trim) {
  block& changed = make("", 8_MiB);
  stack.sleep();
  stack.wake();
  std::size_t const saved = stack.usage().saved;
  EXPECT_EQ(saved, 8_MiB);

  write(work, changed.memory, changed.bytes, changed.value = 90);
  make("", 4_MiB);
  stack.sleep();
  EXPECT_EQ(stack.usage().saved, 12_MiB);
  stack.trim();
  EXPECT_EQ(stack.usage().saved, 12_MiB);
  stack.wake();
  stack.trim();
  EXPECT_EQ(stack.usage().saved, 0U);
}

TEST_F(sleep_and_wake, saves_more_than_fits_in_one_segment) {
  use("pool");
  make("", 200_MiB);
  make("", 130_MiB + 5);
  stack.sleep();
  stack.wake();
}

TEST_F(sleep_and_wake, a_block_that_is_freed_while_asleep_needs_no_room_again) {
  make("weights", 2_MiB);
  block const& dropped = make("weights", 100_MiB);
  block const& all_of_a_tag = make("cache", 6_MiB);
  stack.sleep();
  free(dropped);
  free(all_of_a_tag);
  EXPECT_EQ(stack.usage().asleep, 2_MiB);
  stack.trim();
  EXPECT_EQ(stack.usage().saved, 102_MiB);  // a segment goes only once none of it is needed
  validate_pools(stack);

  stack.wake("");
  make("", 250_MiB);
  stack.wake();
  EXPECT_EQ(stack.usage().reserved, 252_MiB);
}

TEST_F(sleep_and_wake, a_second_call_changes_nothing_unless_it_discards) {
  block& kept = make("", 1_MiB);
  stack.wake();
  stack.sleep();
  stack.sleep();
  stack.wake();
  stack.wake();
  check_all();

  stack.sleep();
  stack.sleep({.keep = false});
  stack.sleep();
  stack.wake();
  kept.value = 0;
}

TEST_F(sleep_and_wake, what_a_graph_holds_sleeps_too_and_the_graph_still_runs) {
  block const input = make("model", 3_MiB);
  blocks.pop_back();
  scoped_tag const scope{"model"};
  begin_capture(work);
  check(work, input.memory, input.bytes, input.value);
  stack.deallocate(work, input.memory, input.bytes);
  free(make("model", 20_MiB));
  graph const captured = end_capture(work);

  for (int round = 0; round < 3; ++round) {
    stack.sleep("model");
    EXPECT_EQ(stack.usage().reserved, 0U);
    stack.trim();
    stack.wake("model");
    launch(captured, work);
  }
}

TEST_F(sleep_and_wake, leaves_a_capture_whole) {
  make("weights", 3_MiB);
  stream const capturing{stream_flags::non_blocking};
  begin_capture(capturing);
  void* const temporary = stack.allocate(capturing, 1_MiB);
  stack.sleep("weights");
  write(capturing, temporary, 1_MiB, 5);
  stack.wake("weights");
  stack.deallocate(capturing, temporary, 1_MiB);
  launch(end_capture(capturing), capturing);
}

TEST_F(sleep_and_wake, a_pool_can_end_while_it_sleeps) {
  finish_all_work();
  std::size_t const free_before = available_device_memory().free;
  block const& first = make("", 3_MiB);
  block const& second = make("weights", 3_MiB);
  stack.sleep();
  free(first);
  free(second);
  use("pool");
  EXPECT_GE(available_device_memory().free + 4_MiB, free_before);
}

TEST_F(sleep_and_wake, other_threads_go_on_with_other_tags_and_with_frees) {
  constexpr std::size_t count = 200;
  std::vector<void*> doomed;
  for (scoped_tag const scope{"weights"}; doomed.size() < count;) {
    doomed.push_back(stack.allocate_sync(64_KiB));
  }
  make("weights", 1_MiB);
  std::atomic<std::size_t> freed{0};
  auto const repeat = [](auto step) {
    return std::jthread{[step](std::stop_token const& stop) {
      while (!stop.stop_requested()) step();
    }};
  };
  auto const ask = [this](char const* tag) {
    scoped_tag const scope{tag};
    stack.deallocate_sync(stack.allocate_sync(3_MiB), 3_MiB);
  };
  std::array const threads{repeat([&] { ask("other"); }), repeat([&] { stack.trim(); }),
                           repeat([&] {
                             try {
                               ask("weights");
                             } catch (std::logic_error const& error) {
                               EXPECT_THAT(error.what(), testing::HasSubstr("asleep"));
                             }
                             if (freed < count) stack.deallocate_sync(doomed[freed++], 64_KiB);
                           })};
  for (int round = 0; round < 20 || freed < count; ++round) {
    stack.sleep("weights");
    stack.wake("weights");
  }
}

TEST_F(sleep_and_wake, waits_for_a_peer_and_opens_the_new_pages_to_it) {
  if (device_count() < 2 || !can_access_peer(1, 0)) GTEST_SKIP() << "needs two linked devices";
  enable_peer_access(1, 0);
  block& shared = make("", 4_MiB);
  stream const peer{{.flags = stream_flags::non_blocking, .device = 1}};
  order_after(peer, work);
  write(peer, shared.memory, shared.bytes, shared.value = 33);
  stack.sleep();
  stack.wake();
  check(peer, shared.memory, shared.bytes, shared.value);
}

TEST_F(sleep_and_wake, reaches_every_device_or_none) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  scoped_resource const first{0, stack};
  make("weights", 1_MiB);
  {
    scoped_resource const second{1, make_resource("cuda", 1)};
    EXPECT_THAT([] { sleep_devices("weights", {.keep = false}); }, throws_saying("cannot sleep"));
    check_all();
  }
  any_resource const other = make_resource("tag(weights) | pool", 1);
  scoped_resource const second{1, other};
  void* const there = other.allocate_sync(1_KiB);
  sleep_devices("weights");
  EXPECT_EQ(stack.usage().reserved + other.usage().reserved, 0U);
  wake_devices();
  EXPECT_EQ(other.usage().reserved, 2_MiB);
  other.deallocate_sync(there, 1_KiB);
}

}  // namespace
}  // namespace millpond::test

#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <gtest/gtest.h>

#include <optional>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

constexpr std::size_t whole = 8_MiB;

/// A pool with room for one block, so that each request must take the memory of the one before.
class one_block : public ::testing::Test {
 protected:
  void TearDown() override { validate_pools(pool_); }

  void write_and_free(stream_ref on, std::uint8_t value, std::size_t bytes = whole) const {
    void* const block = pool_.allocate(on, bytes);
    write(on, block, bytes, value);
    pool_.deallocate(on, block, bytes);
  }

  /// Enough small frees that a stream no longer fences each one.
  void earn_an_allowance(stream_ref on) const {
    for (int free = 0; free < 2000; ++free) pool_.deallocate(on, pool_.allocate(on, 256), 256);
  }

  /// Takes the block on `on` while `slow` holds an earlier write to it, which must not land last.
  void expect_ordered_after(stall& slow, stream_ref on) const {
    void* const block = pool_.allocate(on, whole);
    write(on, block, whole, 99);
    EXPECT_FALSE(slow.was_forced()) << "the host waited";
    EXPECT_FALSE(can_finish(on));
    slow.release();
    finish_all_work();
    check(on, block, whole, 99);
    pool_.deallocate(on, block, whole);
  }

  pool_resource<> pool_{{.max_size = whole}};
  stream first_{stream_flags::non_blocking};
  stream second_{stream_flags::non_blocking};
};

TEST_F(one_block, a_full_pool_serves_another_stream_behind_a_pending_free) {
  stall slow{first_};
  write_and_free(first_, 1);
  expect_ordered_after(slow, second_);
}

TEST_F(one_block, a_third_stream_is_still_behind_the_first) {
  raw_stream const a = make_raw_stream();
  raw_stream const b = make_raw_stream();
  raw_stream const c = make_raw_stream();
  stall slow{a};
  write_and_free(a, 1);
  pool_.deallocate(b, pool_.allocate(b, 256), 256);
  expect_ordered_after(slow, c);
}

TEST_F(one_block, a_reused_handle_is_a_new_stream) {
  raw_stream old = make_raw_stream();
  stall slow{old};
  write_and_free(old, 1);
  old.reset();
  expect_ordered_after(slow, make_raw_stream());
}

TEST_F(one_block, a_destroyed_streams_unfenced_memory_comes_back_after_a_wait_for_the_device) {
  raw_stream old = make_raw_stream();
  earn_an_allowance(old);
  stall const slow{old};
  write_and_free(old, 1);
  old.reset();
  write_and_free(second_, 2);
  EXPECT_TRUE(slow.was_forced());
}

TEST_F(one_block, an_owned_stream_fences_the_rest_as_it_ends) {
  std::optional<stream> old{stream_flags::non_blocking};
  earn_an_allowance(*old);
  stall slow{*old};
  write_and_free(*old, 1);
  old.reset();
  expect_ordered_after(slow, second_);
}

TEST_F(one_block, a_thread_fences_its_default_stream_as_it_ends) {
  std::optional<stall> slow;
  std::thread{[&] {
    earn_an_allowance(stream_ref::per_thread());
    slow.emplace(stream_ref::per_thread());
    write_and_free(stream_ref::per_thread(), 1);
  }}.join();
  expect_ordered_after(*slow, second_);
}

TEST_F(one_block, a_free_on_all_streams_is_reused_only_after_a_wait_for_the_device) {
  void* const block = pool_.allocate_sync(whole);
  stall const slow{first_};
  write(first_, block, whole, 1);
  pool_.deallocate(detail::all_streams(0), block, whole);
  EXPECT_EQ(pool_.usage().live, 0U);
  EXPECT_FALSE(slow.was_forced());
  write_and_free(second_, 2);
  EXPECT_TRUE(slow.was_forced());
}

TEST_F(one_block, an_owned_stream_may_be_destroyed_with_work_pending) {
  std::optional<stream> old{stream_flags::non_blocking};
  stall slow{*old};
  write_and_free(*old, 1);
  old.reset();
  expect_ordered_after(slow, second_);
}

TEST_F(one_block, a_tiny_freed_block_is_not_live_and_comes_back_behind_its_work) {
  void* const tiny = pool_.allocate(first_, 100);
  stall slow{first_};
  write(first_, tiny, 100, 1);
  pool_.deallocate(first_, tiny, 100);

  for (stream_ref const on : {first_.ref(), second_.ref()}) pool_.deallocate(on, tiny, 100);
  EXPECT_EQ(take_reports().size(), 2U);
  EXPECT_THROW(pool_.record_use(tiny, second_), std::invalid_argument);
  expect_ordered_after(slow, second_);
}

TEST_F(one_block, a_stream_that_takes_over_a_cache_stays_behind_its_pending_work) {
  for (std::uint8_t task = 0; task < 4; ++task) {
    stream const owned{stream_flags::non_blocking};
    write_and_free(owned, task);
    finish_all_work();
  }
  std::optional<stream> old{stream_flags::non_blocking};
  stall slow{*old};
  write_and_free(*old, 1);
  old.reset();
  expect_ordered_after(slow, stream{stream_flags::non_blocking});
}

TEST_F(one_block, a_vouched_stream_goes_on_after_the_voucher) {
  raw_stream const raw = make_raw_stream();
  write_and_free(stream::vouch_for(raw.get()), 1);
  stall slow{raw};
  write_and_free(stream::vouch_for(raw.get()), 2);
  expect_ordered_after(slow, second_);
}

TEST_F(one_block, each_thread_has_its_own_per_thread_stream) {
  std::optional<stall> slow;
  std::thread{[&] {
    slow.emplace(stream_ref::per_thread());
    write_and_free(stream_ref::per_thread(), 1);
  }}.join();
  expect_ordered_after(*slow, stream_ref::per_thread());
}

TEST_F(one_block, all_of_it_comes_back_from_a_hundred_destroyed_streams) {
  std::vector<std::pair<raw_stream, void*>> users(100);
  for (auto& [on, block] : users) block = pool_.allocate(on = make_raw_stream(), 64_KiB);
  for (auto const& [on, block] : users) {
    write(on, block, 64_KiB, 1);
    pool_.deallocate(on, block, 64_KiB);
  }
  users.clear();
  write_and_free(first_, 2);
  EXPECT_EQ(pool_.usage().peak_live, whole);
}

TEST_F(one_block, more_streams_than_caches_stay_apart) {
  std::vector<raw_stream> streams(300);
  for (raw_stream& each : streams) each = make_raw_stream();
  for (std::uint8_t round = 0; round < 2; ++round) {
    for (raw_stream const& each : streams) write_and_free(each, round, 20_KiB);
  }
  write_and_free(first_, 2);
  EXPECT_EQ(pool_.usage().live, 0U);
}

TEST_F(one_block, record_use_holds_a_block_behind_later_work_of_a_known_stream) {
  void* const block = pool_.allocate(first_, whole);
  order_after(second_, first_);
  pool_.record_use(block, second_);
  stall slow{second_};
  write(second_, block, whole, 1);
  pool_.deallocate(first_, block, whole);
  expect_ordered_after(slow, first_);
  EXPECT_THROW(pool_.record_use(block, second_), std::invalid_argument);
}

TEST_F(one_block, a_synchronous_allocation_waits_on_the_host) {
  stall slow{first_};
  write_and_free(first_, 1);
  void* const block = pool_.allocate_sync(whole);
  EXPECT_TRUE(slow.was_forced());
  pool_.deallocate_sync(block, whole);
}

TEST_F(one_block, a_hopeless_request_fails_without_waiting) {
  stall slow{first_};
  write_and_free(first_, 1);
  EXPECT_THROW(write_and_free(second_, 2, whole + 1), out_of_memory);
  EXPECT_FALSE(slow.was_forced());
  EXPECT_TRUE(can_finish(second_));
}

TEST_F(one_block, the_device_fence_can_be_turned_off) {
  pool_ = pool_resource{{.max_size = whole, .device_fence = false}};
  raw_stream const raw = make_raw_stream();
  earn_an_allowance(raw);
  write_and_free(raw, 1);
  EXPECT_THROW(write_and_free(first_, 2), out_of_memory);
  write_and_free(raw, 3);
  write_and_free(first_, 4);
}

TEST_F(one_block, a_default_stream_with_another_device_current_means_both) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  void* const block = pool_.allocate(stream_ref::legacy(), whole);
  stall slow{stream_ref::legacy()};
  write(stream_ref::legacy(), block, whole, 1);
  {
    scoped_device const other{1};
    pool_.deallocate(stream_ref::legacy(), block, whole);
    EXPECT_EQ(current_device(), 1);
  }
  expect_ordered_after(slow, second_);
}

TEST(tight_pool, a_free_that_can_record_no_fence_loses_nothing) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  pool_resource const pool{{.max_size = 2_MiB}};
  raw_stream const user = make_raw_stream();
  void* const block = pool.allocate(user, 2_MiB);
  pool.record_use(block, user);
  write(user, block, 2_MiB, 1);
  detail::simulated::plan_failure({.call = "record", .persists = true});
  pool.deallocate(user, block, 2_MiB);
  EXPECT_EQ(detail::simulated::end_failure(), "record");

  stream const next{stream_flags::non_blocking};
  ASSERT_EQ(pool.allocate(next, 2_MiB), block);
  write(next, block, 2_MiB, 2);
  pool.deallocate(next, block, 2_MiB);
}

TEST(roomy_pool, adds_no_wait_between_streams) {
  pool_resource const pool;
  stream const stalled;
  stream const other;
  raw_stream const raw = make_raw_stream();
  pool.deallocate(stream_ref::legacy(), pool.allocate(stream_ref::legacy(), 64_MiB), 64_MiB);
  stall slow{stalled};
  for (stream_ref const each : {stalled.ref(), other.ref(), stream_ref{raw}}) {
    void* const block = pool.allocate(each, 128_MiB);
    write(each, block, 128_MiB, 1);
    pool.deallocate(each, block, 128_MiB);
  }
  EXPECT_TRUE(can_finish(other));
  EXPECT_TRUE(can_finish(raw));
  EXPECT_FALSE(slow.was_forced());
}

TEST(roomy_pool, a_vouched_legacy_stream_is_fenced_while_busy) {
  pool_resource const pool;
  stream const legacy = stream::vouch_for(stream_ref::legacy());
  stream const other{stream_flags::non_blocking};
  void* const block = pool.allocate(other, 64_MiB);
  pool.record_use(block, legacy);
  stall earlier{legacy};
  pool.deallocate(other, block, 64_MiB);
  void* const meanwhile = pool.allocate(other, 64_MiB);
  EXPECT_NE(meanwhile, block);

  earlier.release();
  finish_all_work();
  stall const later{legacy};
  EXPECT_EQ(pool.allocate(other, 64_MiB), block);
  for (void* const each : {block, meanwhile}) pool.deallocate(other, each, 64_MiB);
}

TEST(roomy_pool, a_warm_stream_only_records_a_rare_fence) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  pool_resource const pool;
  stream const on;
  auto const cycle = [&] {
    for (std::size_t bytes = 1; bytes < 100_MiB; bytes *= 3) {
      pool.deallocate(on, pool.allocate(on, bytes), bytes);
    }
  };
  for (int round = 0; round < 500; ++round) cycle();
  std::size_t const calls_before = detail::simulated::call_count();
  std::size_t const records_before = detail::simulated::call_count("record");
  for (int round = 0; round < 100; ++round) cycle();
  std::size_t const records = detail::simulated::call_count("record") - records_before;
  EXPECT_EQ(detail::simulated::call_count() - calls_before, records);
  EXPECT_LE(records,
            200U);  // of 1,700 frees, and only the two largest of a cycle pass the allowance
}

TEST(tight_pool, threads_that_fit_together_are_never_refused) {
  constexpr std::size_t thread_count = 8;
  constexpr std::size_t largest = 6_MiB;
  // A block touches at most one page more than its size.
  pool_resource const pool{{.max_size = thread_count * (largest + 2_MiB)}};
  auto const work = [&](std::uint8_t value) {
    stream const owned{stream_flags::non_blocking};
    raw_stream const raw = make_raw_stream();
    stream_ref const on = value % 2 == 0 ? owned.ref() : stream_ref{raw};
    for (std::size_t round = 1; round <= 300; ++round) {
      std::size_t const bytes = 1 + (round * (value + 1U) * 1'000'003 % largest);
      void* const block = pool.allocate(on, bytes);
      write(on, block, bytes, value);
      check(on, block, bytes, value);
      pool.deallocate(on, block, bytes);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (std::uint8_t value = 0; value < thread_count; ++value) {
      threads.emplace_back([&, value] { EXPECT_NO_THROW(work(value)); });
    }
  }
  validate_pools(pool);
}

}  // namespace
}  // namespace millpond::test

// When a pool gives memory back unasked: past `keep`, and on a full device.

#include "support/own_streams.hpp"
#include "support/simulated_controls.hpp"
#include "support/stream_kinds.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <gtest/gtest.h>

#include <stdexcept>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

std::vector<device_buffer> fill(resource_ref pool, stream_ref on, std::size_t total,
                                std::size_t bytes_each) {
  std::vector<device_buffer> made;
  while (made.size() < total / bytes_each) made.emplace_back(bytes_each, on, pool);
  return made;
}

TEST(keep, frees_give_back_what_is_idle_beyond_it_and_no_more) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  for (char const* const stack : {"pool(keep=128MiB)", "pool(keep=128MiB) | cuda"}) {
    for (stream_kind const& kind : kinds::all) {
      for (std::size_t const bytes : {256_KiB, 4_MiB, 32_MiB}) {
        SCOPED_TRACE(testing::Message() << stack << ", " << kind.name << ", " << bytes);
        any_resource const pool = confine_to_own_streams(make_resource(stack));
        any_stream const on{kind};
        static_cast<void>(fill(pool, on, 256_MiB, bytes));
        EXPECT_LE(pool.usage().reserved, 128_MiB);
        EXPECT_GE(pool.usage().reserved, 64_MiB);
      }
    }
  }
}

TEST(keep, of_nothing_leaves_only_the_pages_of_live_blocks) {
  pool_resource const pool{{.keep = 0}};
  EXPECT_EQ(pool.describe(), "pool(keep=0) | virtual");
  stream const on;
  device_buffer kept{64_MiB, on, pool};
  write(on, kept.data(), kept.size(), 3);
  static_cast<void>(fill(pool, on, 128_MiB, 64_MiB));
  on.synchronize();
  EXPECT_EQ(pool.usage().reserved, 64_MiB);
  check(on, kept.data(), kept.size(), 3);
  kept = {};
  static_cast<void>(fill(pool, on, 4_KiB, 256));
  on.synchronize();
  EXPECT_EQ(pool.usage().reserved, 0U);
  validate_pools(pool);
}

TEST(keep, waits_for_no_work_and_gives_its_memory_back_at_the_next_synchronize) {
  pool_resource const pool{{.keep = 0}};
  stream const on;
  device_buffer used{64_MiB, on, pool};
  stall held{on};
  write(on, used.data(), used.size(), 1);
  check(on, used.data(), used.size(), 1);
  used = {};
  EXPECT_EQ(pool.usage().reserved, 64_MiB);
  EXPECT_FALSE(held.was_forced());
  held.release();
  on.synchronize();
  EXPECT_TRUE(pool.idle_ranges().empty());
}

TEST(keep, holds_back_a_block_that_another_stream_uses) {
  pool_resource const pool{{.keep = 0}};
  stream const owner{stream_flags::non_blocking};
  stream const reader{stream_flags::non_blocking};
  void* const block = pool.allocate(owner, 64_MiB);
  stall held{reader};
  write(reader, block, 64_MiB, 1);
  pool.record_use(block, reader);
  pool.deallocate(owner, block, 64_MiB);
  owner.synchronize();
  EXPECT_EQ(pool.usage().reserved, 64_MiB);
  held.release();
  finish_all_work();
  EXPECT_EQ(pool.usage().reserved, 0U);
}

TEST(keep, takes_no_memory_from_under_the_work_of_other_threads) {
  pool_resource const pool{{.keep = 8_MiB}};
  auto const work = [&](std::uint8_t value) {
    stream const on{stream_flags::non_blocking};
    for (std::size_t step = 1; step <= 100; ++step) {
      device_buffer used{step * 7 % 23 * 512_KiB + 1_KiB, on, pool};
      write(on, used.data(), 1_KiB, value);
      check(on, used.data(), 1_KiB, value);
      if (step % 3 == 0) on.synchronize();
    }
  };
  {
    std::jthread const other{work, 1};
    work(2);
  }
  finish_all_work();
  validate_pools(pool);
}

TEST(keep, must_hold_the_initial_size) {
  EXPECT_THROW((pool_resource{{.initial_size = 4_MiB, .keep = 2_MiB}}), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(make_resource("pool(4MiB, keep=2MiB)")), std::invalid_argument);
}

class full_device : public ::testing::Test {
 protected:
  void SetUp() override { MILLPOND_SKIP_UNLESS_SIMULATED(); }

  std::size_t room_ = available_device_memory().free;
  stream on_;
};

TEST_F(full_device, an_idle_pool_leaves_room_for_other_libraries) {
  pool_resource const pool;
  static_cast<void>(fill(pool, on_, room_, 2_GiB));
  static_cast<void>(fill(pool, on_, room_, room_));
  EXPECT_GE(available_device_memory().free, 1_GiB);
  EXPECT_LE(available_device_memory().free, 2_GiB);
}

TEST_F(full_device, the_pool_moves_idle_pages_rather_than_take_the_last_of_it) {
  pool_resource const pool;
  std::vector<device_buffer> blocks = fill(pool, on_, room_ - 1_GiB, 1_GiB);
  blocks[3] = {};
  blocks[5] = {};
  device_buffer const joined{1536_MiB, on_, pool};
  blocks[7] = {};
  blocks[9] = {};
  device_buffer const other{1280_MiB, on_, pool};
  EXPECT_LE(pool.usage().peak_reserved, room_ - 1_GiB);
}

TEST_F(full_device, an_initial_size_is_kept_whole) {
  pool_resource const pool{{.initial_size = room_}};
  static_cast<void>(fill(pool, on_, 64_MiB, 64_MiB));
  EXPECT_EQ(pool.usage().reserved, room_);
}

}  // namespace
}  // namespace millpond::test

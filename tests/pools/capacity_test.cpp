#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/ordering/stream_pool.hpp>
#include <millpond/pools/arena_resource.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/virtual_resource.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <vector>

namespace millpond::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

void use_a_block(resource_ref pool, stream_ref on, std::size_t bytes) {
  void* const block = pool.allocate(on, bytes);
  write(on, block, bytes, 7);
  check(on, block, bytes, 7);
  pool.deallocate(on, block, bytes);
}

class any_upstream : public ::testing::TestWithParam<char const*> {
 protected:
  [[nodiscard]] static any_resource pool_with(std::string const& options) {
    return make_resource("pool(" + options + ") | " + GetParam());
  }

  stream on_;
};

INSTANTIATE_TEST_SUITE_P(pool, any_upstream, ::testing::Values("virtual", "cuda"));

TEST_P(any_upstream, idle_memory_does_not_use_up_the_cap) {
  any_resource const pool = pool_with("max=1GiB");
  use_a_block(pool, on_, 512_MiB);
  use_a_block(pool, on_, 768_MiB);
  use_a_block(pool, on_, 1_GiB);
  EXPECT_EQ(pool.usage().peak_reserved, 1_GiB);
}

TEST_P(any_upstream, the_cap_can_be_lowered_and_lifted) {
  auto const pool = find_layer<pool_resource>(pool_with("max=256MiB")).value();
  void* const kept = pool.allocate(on_, 64_MiB);
  use_a_block(pool, on_, 128_MiB);

  pool.set_cap(32_MiB);
  EXPECT_EQ(pool.usage().reserved, 64_MiB);
  EXPECT_THAT([&] { use_a_block(pool, on_, 1_MiB); },
              ThrowsMessage<out_of_memory>(HasSubstr("cap 32")));
  pool.deallocate(on_, kept, 64_MiB);

  pool.set_cap(1_GiB);
  EXPECT_THROW(use_a_block(pool, on_, 258_MiB), out_of_memory);
  pool.set_cap(0);
  pool.set_cap(std::nullopt);
  use_a_block(pool, on_, 256_MiB);
}

TEST_P(any_upstream, the_peaks_can_start_again) {
  auto const pool = find_layer<pool_resource>(pool_with("")).value();
  use_a_block(pool, on_, 128_MiB);
  pool.trim();
  pool.reset_peaks();
  use_a_block(pool, on_, 32_MiB);
  EXPECT_EQ(pool.usage().peak_live, 32_MiB);
  EXPECT_EQ(pool.usage().peak_reserved, 32_MiB);
}

TEST_P(any_upstream, growth_does_not_overshoot_the_device) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  std::size_t const size_before = detail::simulated::set_memory_size(0, 100_MiB);
  {
    any_resource const pool = pool_with("");
    void* const held = pool.allocate(on_, 60_MiB);
    use_a_block(pool, on_, 30_MiB);
    EXPECT_THROW(use_a_block(pool, on_, 50_MiB), out_of_memory);
    pool.deallocate(on_, held, 60_MiB);
    use_a_block(pool, on_, 100_MiB);
  }
  detail::simulated::set_memory_size(0, size_before);
}

TEST_P(any_upstream, starts_empty_and_trims_to_what_is_live) {
  any_resource const pool = pool_with("");
  EXPECT_EQ(pool.usage().reserved, 0U);
  void* const kept = pool.allocate(on_, 1000);
  use_a_block(pool, on_, 100_MiB);
  EXPECT_GE(pool.usage().largest_free_block, 100_MiB);

  pool.trim();
  memory_usage const after = pool.usage();
  EXPECT_EQ(after.live, 1000U);
  EXPECT_EQ(after.peak_live, 100_MiB + 1000);
  EXPECT_EQ(after.reserved, 2_MiB);
  EXPECT_GE(after.peak_reserved, 102_MiB);
  pool.deallocate(on_, kept, 1000);
}

TEST_P(any_upstream, the_initial_size_serves_blocks_of_every_size) {
  any_resource const pool = pool_with("initial=64MiB");
  EXPECT_EQ(pool.usage().reserved, 64_MiB);
  for (std::size_t const bytes : {1_KiB, 1_MiB, 64_MiB}) use_a_block(pool, on_, bytes);
  EXPECT_EQ(pool.usage().peak_reserved, 64_MiB);
}

TEST_P(any_upstream, streams_that_take_turns_share_memory) {
  any_resource const pool = pool_with("");
  raw_stream const raw = make_raw_stream();
  stream const other;
  for (int round = 0; round < 3; ++round) {
    for (stream_ref const each : {on_.ref(), other.ref(), stream_ref{raw}, stream_ref::legacy()}) {
      use_a_block(pool, each, 64_MiB);
      finish_all_work();
    }
  }
  EXPECT_EQ(pool.usage().peak_reserved, 64_MiB);
}

TEST_P(any_upstream, failure_names_the_stack_and_the_figures) {
  any_resource const stack = make_resource("statistics", pool_with("max=64MiB"));
  void* const held = stack.allocate(on_, 32_MiB);
  EXPECT_THAT([&] { use_a_block(stack, on_, 48_MiB); },
              ThrowsMessage<out_of_memory>(
                  AllOf(HasSubstr(std::string{"statistics | pool(max=64MiB) | "} + GetParam()),
                        HasSubstr("requested 48.00 MiB"), HasSubstr("live 32.00 MiB"),
                        HasSubstr("reserved 32.00 MiB"), HasSubstr("cap 64.00 MiB"),
                        HasSubstr("free on the device"))));
  stack.deallocate(on_, held, 32_MiB);
}

TEST(pool, streams_that_overlap_in_pairs_need_room_for_two) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  pool_resource const pool;
  stream_pool const streams{8, stream_flags::non_blocking};
  for (std::size_t job = 8; job < 200; ++job) {
    streams.get_stream(job - 2).synchronize();
    if (job % 5 == 0) streams.get_stream(job - 1).synchronize();
    use_a_block(pool, streams.get_stream(job), 256_MiB);
  }
  EXPECT_EQ(pool.usage().peak_reserved, 512_MiB);
}

TEST(pool, what_consumers_free_goes_back_to_the_producers) {
  pool_resource const pool;
  stream_pool const streams{8};
  std::array<void*, 16> parcel{};
  for (std::size_t turn = 0; turn < 2000; ++turn) {
    for (void*& each : parcel) each = pool.allocate(streams.get_stream(turn % 4), 128_KiB);
    for (void* const each : parcel)
      pool.deallocate(streams.get_stream(4 + (turn % 4)), each, 128_KiB);
  }
  EXPECT_LE(pool.usage().peak_reserved, 256_MiB);
}

TEST(pool, the_cap_chooses_the_size_of_new_pages) {
  pool_resource const pool;
  stream const on;
  auto const page_size = [&] {
    use_a_block(pool, on, 3_MiB);
    std::size_t const reserved = pool.usage().reserved;
    pool.trim();
    validate_pools(pool);
    return reserved;
  };
  pool.set_cap(6_GiB);
  EXPECT_EQ(page_size(), 8_MiB);
  pool.set_cap(3_GiB);
  EXPECT_EQ(page_size(), 4_MiB);

  void* const kept = pool.allocate(on, 4_MiB);
  pool.set_cap(12_GiB);
  EXPECT_EQ(page_size(), 4_MiB + 16_MiB);
  pool.deallocate(on, kept, 4_MiB);
}

TEST(pool, pages_are_small_when_others_use_most_of_the_device) {
  if (!device_is_simulated()) GTEST_SKIP() << "would starve the tests that run beside it";
  cuda_resource const other;
  std::size_t const taken = available_device_memory().free - 4_GiB;
  void* const block = other.allocate_sync(taken);
  pool_resource const pool;
  use_a_block(pool, {}, 3_MiB);
  EXPECT_EQ(pool.usage().reserved, 4_MiB);
  other.deallocate_sync(block, taken);
}

TEST(pool, a_large_idle_page_is_broken_up_to_fill_a_small_gap) {
  pool_resource const pool;
  stream const on;
  void* const early = pool.allocate(on, 3_MiB);
  std::size_t const large_page = pool.usage().reserved;
  ASSERT_GT(large_page, 8_MiB);
  pool.set_cap(large_page + 4_MiB);
  void* const filler = pool.allocate(on, large_page - 3_MiB);
  void* const kept = pool.allocate(on, 4_MiB);
  write(on, kept, 4_MiB, 1);
  pool.deallocate(on, early, 3_MiB);
  pool.deallocate(on, filler, large_page - 3_MiB);

  ASSERT_EQ(pool.share()->grow(on, kept, 4_MiB, 4_MiB + large_page - 2_MiB, default_alignment),
            kept);
  check(on, kept, 4_MiB, 1);
  write(on, kept, large_page + 2_MiB, 2);
  validate_pools(pool);
  pool.deallocate(on, kept, large_page + 2_MiB);
}

TEST(pool, a_small_block_does_not_pin_a_large_ones_space) {
  pool_resource const pool{{.max_size = 1_GiB}};
  stream const on;
  void* const large = pool.allocate(on, 700_MiB);
  void* const small = pool.allocate(on, 16_MiB);
  write(on, small, 16_MiB, 1);
  pool.deallocate(on, large, 700_MiB);
  use_a_block(pool, on, 800_MiB);
  check(on, small, 16_MiB, 1);
  pool.deallocate(on, small, 16_MiB);
}

TEST(pool, scattered_idle_pages_make_one_block_without_a_host_wait) {
  pool_resource const pool{virtual_resource{}, {.max_size = 128_MiB}};
  stream const on;
  std::vector<void*> blocks(32);
  for (void*& each : blocks) each = pool.allocate(on, 4_MiB);
  stall held{on};
  for (void* const each : blocks) write(on, each, 4_MiB, 1);
  for (std::size_t odd = 1; odd < blocks.size(); odd += 2) pool.deallocate(on, blocks[odd], 4_MiB);

  use_a_block(pool, on, 64_MiB);
  EXPECT_FALSE(held.was_forced());
  held.release();
  for (std::size_t even = 0; even < blocks.size(); even += 2) {
    check(on, blocks[even], 4_MiB, 1);
    pool.deallocate(on, blocks[even], 4_MiB);
  }
  validate_pools(pool);
}

TEST(pool, a_block_grows_to_the_cap_past_its_neighbour) {
  pool_resource const pool{{.max_size = 256_MiB}};
  stream const on;
  void* const before = pool.allocate(on, 3_MiB);
  std::size_t bytes = 100_MiB;
  void* block = pool.allocate(on, bytes);
  void* const after = pool.allocate(on, 3_MiB);
  write(on, block, bytes, 5);
  for (void* const neighbour : {before, after}) write(on, neighbour, 3_MiB, 6);

  for (; bytes < 240_MiB; bytes += 70_MiB) {
    block = pool.share()->grow(on, block, bytes, bytes + 70_MiB, default_alignment);
    ASSERT_NE(block, nullptr);
    check(on, block, bytes, 5);
    write(on, block, bytes + 70_MiB, 5);
    validate_pools(pool);
  }
  pool.deallocate(on, block, bytes);
  for (void* const neighbour : {before, after}) {
    check(on, neighbour, 3_MiB, 6);
    pool.deallocate(on, neighbour, 3_MiB);
  }
}

TEST(pool, sizes_may_be_percentages_and_must_agree) {
  pool_resource const pool{{.max_size = 1_percent}};
  EXPECT_EQ(pool.describe(), "pool(max=1%) | virtual");
  EXPECT_THROW(use_a_block(pool, {}, available_device_memory().total / 99), out_of_memory);
  EXPECT_THROW((pool_resource{{.initial_size = 2_MiB, .max_size = 1_MiB}}), std::invalid_argument);
}

TEST(pool, reports_blocks_that_outlive_it) {
  static_cast<void>(pool_resource{}.allocate_sync(100));
  std::vector<kept_report> const reports = take_reports();
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_EQ(reports[0].kind, report_kind::leak);
}

TEST(arena, divides_the_users_memory_and_merges_it_again) {
  cuda_resource const upstream;
  auto* const memory = static_cast<char*>(upstream.allocate_sync(1_MiB));
  {
    arena_resource const arena{memory + 1, 1_MiB - 1};
    stream const on;
    std::vector<void*> blocks(1_MiB / 256 - 1);
    for (void*& each : blocks) each = arena.allocate(on, 200);
    EXPECT_THROW(use_a_block(arena, on, 1), out_of_memory);
    EXPECT_EQ(std::ranges::min(blocks), memory + 256);
    for (std::size_t step = 0; step < blocks.size(); ++step) {
      arena.deallocate(on, blocks[step * 11 % blocks.size()], 200);
    }
    use_a_block(arena, {}, 1_MiB - 256);
  }
  upstream.deallocate_sync(memory, 1_MiB);
  EXPECT_THROW((arena_resource{nullptr, 1_MiB}), std::invalid_argument);
  EXPECT_THROW((arena_resource{upstream, 0}), std::invalid_argument);
}

TEST(arena, calls_its_upstream_only_at_its_start_and_end) {
  cuda_resource const upstream;
  {
    arena_resource const arena{upstream, 8_MiB};
    EXPECT_THROW(use_a_block(arena, {}, 9_MiB), out_of_memory);
    use_a_block(arena, {}, 8_MiB);
    arena.trim();
    EXPECT_EQ(upstream.usage().live, 8_MiB);
    EXPECT_EQ(upstream.usage().peak_live, 8_MiB);
  }
  EXPECT_EQ(upstream.usage().live, 0U);
}

}  // namespace
}  // namespace millpond::test

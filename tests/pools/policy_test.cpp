#include "pools/engine/policy.hpp"

#include "ordering/device_wait.hpp"

#include <gtest/gtest.h>

#include <tuple>
#include <vector>

namespace millpond::detail {
namespace {

constexpr std::size_t lasting = 100'000;

TEST(allowance, is_nothing_for_a_brief_stream_and_then_grows_with_its_frees) {
  EXPECT_EQ(next_allowance({.new_frees = 1, .earlier_frees = 63, .peak_live = 1_GiB}), 0U);
  EXPECT_EQ(next_allowance({.new_frees = 1, .earlier_frees = 64, .peak_live = 1_GiB}), 32_KiB);
  EXPECT_EQ(next_allowance({.allowance = 1_MiB, .new_frees = 32, .earlier_frees = 100}), 2_MiB);
}

TEST(allowance, of_a_pool_s_only_stream_reaches_the_whole_limit) {
  allowance_facts alone{
      .new_frees = 1, .earlier_frees = lasting, .is_alone = true, .peak_live = 8_GiB};
  EXPECT_EQ(next_allowance(alone), 1_MiB);
  alone.allowance = 8_GiB;
  EXPECT_EQ(next_allowance(alone), 4_GiB);
}

TEST(allowance, is_small_for_a_stream_that_frees_what_others_allocate) {
  EXPECT_EQ(next_allowance({.allowance = 1_GiB,
                            .earlier_frees = lasting,
                            .frees_for_others = true,
                            .peak_live = 8_GiB}),
            4_MiB);
}

TEST(allowance, of_any_number_of_streams_stays_within_the_limit_and_evens_out) {
  for (std::size_t const peak : {std::size_t{0}, 8_GiB}) {
    for (std::size_t const count : {2, 8, 1000}) {
      std::vector<std::size_t> held(count);
      std::size_t total = 0;
      for (std::size_t turn = 0; turn < 200 * count; ++turn) {
        std::size_t& own = held[turn % count];
        total -= own;
        own = next_allowance({.allowance = own,
                              .new_frees = 512,
                              .earlier_frees = lasting,
                              .peak_live = peak,
                              .held_by_others = total});
        total += own;
        ASSERT_LE(total, unfenced_limit(peak));
      }
      EXPECT_FALSE(is_too_much_unfenced(total, peak));
      if (count > 8) continue;
      for (std::size_t const own : held) EXPECT_GE(own, unfenced_limit(peak) / (count + 2));
    }
  }
}

TEST(allowance, is_left_for_lasting_streams_when_brief_ones_have_used_up_theirs) {
  allowance_facts stream{.allowance = 1_GiB, .earlier_frees = 100, .held_by_others = 24_MiB};
  EXPECT_EQ(next_allowance(stream), 0U);
  stream.earlier_frees = lasting;
  EXPECT_EQ(next_allowance(stream), 4_MiB);
}

TEST(oversize, begins_past_twice_the_peak_and_two_pages) {
  EXPECT_FALSE(is_oversized(2_GiB, 64_MiB, 1_GiB));
  EXPECT_TRUE(is_oversized(2_GiB, 64_MiB + 1, 1_GiB));
}

TEST(flush_budget, always_takes_large_ranges_and_those_of_ended_streams) {
  flush_budget budget;
  for (int call = 0; call < 1000; ++call) {
    ASSERT_TRUE(budget.should_flush({.idle = 1_GiB, .idle_ranges = 4, .live = 8_GiB}, 10_GiB));
    ASSERT_TRUE(budget.should_flush({.idle = 1_KiB, .idle_ranges = 1, .has_ended = true}, 10_GiB));
  }
  EXPECT_FALSE(budget.should_flush({.has_ended = true}, 10_GiB));
  EXPECT_FALSE(budget.should_flush({.idle = 1_GiB, .idle_ranges = 500, .live = 1_GiB}, 10_GiB));
}

TEST(flush_budget, takes_a_small_surplus_only_as_often_as_frees_pay_for) {
  flush_budget budget;
  auto const flushes = [&] {
    int count = 0;
    while (budget.should_flush({.idle = 1_MiB, .idle_ranges = 1}, 1_GiB)) ++count;
    return count;
  };
  EXPECT_EQ(flushes(), 128);
  budget.earn(1000);
  EXPECT_EQ(flushes(), 3);
  budget.earn(1024);
  EXPECT_EQ(flushes(), 1);
  budget.earn(1'000'000);
  EXPECT_EQ(flushes(), 128);
}

TEST(flush_budget, sees_turns_again_only_long_after_an_overlap) {
  flush_budget budget;
  EXPECT_TRUE(budget.streams_take_turns(false));
  EXPECT_FALSE(budget.streams_take_turns(true));
  for (int flush = 1; flush < 64; ++flush) EXPECT_FALSE(budget.streams_take_turns(false));
  EXPECT_TRUE(budget.streams_take_turns(false));
}

TEST(move_budget, grows_freely_near_the_peak_and_earns_moves_by_growth_and_frees) {
  move_budget budget;
  move_budget::plan const first = budget.plan_for(false, 1_MiB, 1000_MiB, 1000_MiB, 0);
  EXPECT_EQ(first.pages_to_move, 0U);
  EXPECT_EQ(first.bytes_to_create, 30_MiB);
  budget.settle(3, 0);
  move_budget::plan const later = budget.plan_for(false, 1_MiB, 1100_MiB, 1000_MiB, 8192);
  EXPECT_EQ(later.pages_to_move, 5U);
  EXPECT_EQ(later.bytes_to_create, 0U);
}

TEST(move_budget, moves_any_number_for_an_oversized_pool_and_owes_nothing_for_it) {
  move_budget budget;
  EXPECT_GT(budget.plan_for(false, 1_MiB, 3_GiB, 1_GiB, 0).pages_to_move, 1'000'000U);
  budget.settle(0, 500);
  EXPECT_EQ(budget.plan_for(false, 1_MiB, 1_GiB, 1_GiB, 0).pages_to_move, 0U);
}

TEST(move_budget, moves_any_number_where_it_may_once_the_pool_is_wasteful) {
  move_budget budget;
  EXPECT_EQ(budget.plan_for(true, 1_GiB, 110_GiB, 100_GiB, 0).pages_to_move, 0U);
  EXPECT_GT(budget.plan_for(true, 1_GiB, 112_GiB, 100_GiB, 0).pages_to_move, 1'000'000U);
  EXPECT_EQ(budget.plan_for(false, 1_GiB, 112_GiB, 100_GiB, 0).pages_to_move, 0U);
}

TEST(quarantine_limit, follows_the_peak_while_there_is_room) {
  auto const limit_at = [](std::size_t peak, std::size_t limit) {
    return quarantine_limit({2_MiB, limit, peak, peak});
  };
  EXPECT_EQ(limit_at(4_KiB, 80_GiB), 256_KiB);
  EXPECT_EQ(limit_at(1_GiB, 80_GiB), 8_MiB);
  EXPECT_EQ(limit_at(20_GiB, 80_GiB), 32_MiB);
  EXPECT_EQ(limit_at(79_GiB, 80_GiB), 1_MiB);
}

TEST(page_sizes, follow_the_zone_the_limit_and_the_block) {
  auto const choose = [](std::size_t size, std::size_t limit, std::size_t reserved = 0) {
    page_sizes const chosen =
        page_sizes::choose({size, granule, size > 1_MiB ? large_zone : small_zone},
                           {2_MiB, limit, reserved, reserved});
    return std::tuple{chosen.least_if_fresh, chosen.least, chosen.most};
  };
  EXPECT_EQ(choose(4_KiB, 80_GiB), std::tuple(2_MiB, 2_MiB, 2_MiB));
  EXPECT_EQ(choose(3_MiB, 256_MiB), std::tuple(2_MiB, 2_MiB, 2_MiB));
  EXPECT_EQ(choose(3_MiB, 6_GiB), std::tuple(8_MiB, 8_MiB, 8_MiB));
  EXPECT_EQ(choose(3_MiB, 80_GiB), std::tuple(18_MiB, 18_MiB, 32_MiB));
  EXPECT_EQ(choose(4_GiB, 80_GiB), std::tuple(2_MiB, 20_MiB, 32_MiB));
  EXPECT_EQ(choose(4_GiB, 80_GiB, 16_GiB), std::tuple(2_MiB, 20_MiB, 128_MiB));
  EXPECT_EQ(choose(4_GiB, 80_GiB, 75_GiB), std::tuple(2_MiB, 20_MiB, 32_MiB));
}

TEST(region_size, follows_use_within_the_limits_of_the_pool_and_the_process) {
  EXPECT_EQ(region_size(4_MiB, 80_GiB, max_request), 1_GiB);
  EXPECT_EQ(region_size(1_GiB, 80_GiB, max_request), 32_GiB);
  EXPECT_EQ(region_size(32_GiB, 80_GiB, max_request), 160_GiB);
  EXPECT_EQ(region_size(1_GiB, 80_GiB, 32_GiB), 2_GiB);
}

}  // namespace
}  // namespace millpond::detail

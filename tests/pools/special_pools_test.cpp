#include "core/address.hpp"
#include "support/test_device.hpp"

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/binning_resource.hpp>
#include <millpond/pools/fixed_size_resource.hpp>
#include <millpond/pools/scratch_resource.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

namespace millpond {
namespace {

using detail::address_of;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

void cycle(resource_ref through, std::size_t bytes, stream_ref stream = stream_ref::none()) {
  through.deallocate(stream, through.allocate(stream, bytes), bytes);
}

statistics_adaptor<> counted_pool() { return statistics_adaptor{make_resource("pool")}; }

TEST(fixed_size, every_request_takes_one_block) {
  statistics_adaptor const below = counted_pool();
  fixed_size_resource const fixed{below, {.block_size = 3_KiB, .blocks_per_chunk = 4}};
  std::vector<void*> blocks(5);
  for (void*& block : blocks) block = fixed.allocate_sync(1);
  EXPECT_EQ(address_of(blocks[1]) - address_of(blocks[0]), fixed.block_size());
  EXPECT_EQ(below.statistics().bytes.current, 24_KiB);
  EXPECT_EQ(fixed.usage().live, 5U);
  for (void* const block : blocks) fixed.deallocate_sync(block, 1);
  fixed.trim();
  EXPECT_EQ(below.statistics().bytes.current, 0);
}

TEST(fixed_size, refuses_what_cannot_fit) {
  fixed_size_resource const fixed{counted_pool(), 1000};
  cycle(fixed, 1000);
  EXPECT_THAT([&] { cycle(fixed, 1001); }, ThrowsMessage<out_of_memory>(HasSubstr("only 1000")));
  EXPECT_THROW((fixed_size_resource{fixed, 0}), std::invalid_argument);
  EXPECT_THROW(check_description("fixed_size(1TiB, 1000000)"), std::invalid_argument);
}

TEST(fixed_size, takes_the_last_blocks_when_a_chunk_does_not_fit) {
  any_resource const fixed = make_resource("fixed_size(1MiB) | limiting(2MiB)");
  void* const first = fixed.allocate_sync(1);
  cycle(fixed, 1);
  fixed.deallocate_sync(first, 1);
}

TEST(binning, routes_to_the_smallest_bin_that_fits) {
  statistics_adaptor const below = counted_pool();
  statistics_adaptor const odd = counted_pool();
  statistics_adaptor const replacing = counted_pool();
  binning_resource const bins{below, {1_KiB, 8_KiB}, {{3_KiB, odd}, {8_KiB, replacing}}};
  for (std::size_t const bytes : {2_KiB + 1, 3_KiB, 4_KiB + 1, 8_KiB}) cycle(bins, bytes);
  EXPECT_EQ(odd.statistics().bytes.total, 5_KiB + 1);
  EXPECT_EQ(replacing.statistics().bytes.total, 12_KiB + 1);
  cycle(bins, 8_KiB + 1);
  EXPECT_EQ(below.statistics().bytes, (allocation_counter{0, 8_KiB + 1, 8_KiB + 1}));
  for (std::size_t const bytes : {1, 1024, 1025, 2048, 3073, 4096}) cycle(bins, bytes);
  EXPECT_EQ(below.statistics().count.current, 3);
  EXPECT_EQ(bins.usage().live, 0U);
}

TEST(binning, refuses_bad_bins) {
  for (char const* const text :
       {"binning(min=300)", "binning(max=3KiB)", "binning(min=2MiB)", "binning(bin=pool)",
        "binning(up_to=0, bin=pool)", "binning(up_to=9, bin=pool, up_to=9, bin=pool)"}) {
    EXPECT_THROW(check_description(text), std::invalid_argument) << text;
  }
}

TEST(binning, idle_bins_give_way_to_other_bins_and_to_upstream) {
  any_resource const bins = make_resource("binning | limiting(4MiB)");
  stream const work;
  for (std::size_t const bytes : {1_KiB, 2_KiB, 1_MiB, 4_KiB, 4_MiB, 8_KiB})
    cycle(bins, bytes, work);
}

TEST(binning, a_wrong_size_does_not_free_a_whole_chunk) {
  any_resource const bins = make_resource("binning | pool");
  void* const block = bins.allocate_sync(1_KiB);
  bins.deallocate_sync(block, 2_MiB);
  EXPECT_EQ(test::take_reports().size(), 1U);
  EXPECT_EQ(bins.usage().live, 1_KiB);
  bins.deallocate_sync(block, 1_KiB);
}

TEST(scratch, a_loop_of_scopes_soon_leaves_upstream_alone) {
  statistics_adaptor const below = counted_pool();
  stream const work;
  scratch_resource const scratch{below, work, {.chunk_size = 4_KiB}};
  auto const step = [&] {
    scratch_scope scope{scratch, work};
    for (int block = 0; block < 40; ++block) (void)scope.allocate(1000);
  };
  step();
  std::int64_t const chunks = below.statistics().count.total;
  for (int round = 0; round < 10; ++round) step();
  EXPECT_EQ(below.statistics().count.total, chunks);
  EXPECT_EQ(scratch.usage().live, 0U);
  EXPECT_EQ(scratch.usage().peak_live, 40'000U);
  scratch.trim();
  EXPECT_EQ(below.statistics().bytes.current, 0);
}

TEST(scratch, a_scope_frees_only_its_own_blocks) {
  stream const work;
  scratch_resource const scratch{counted_pool(), work};
  scratch_scope outer{scratch, work};
  (void)outer.allocate(100);
  void* const first = scratch_scope{scratch, work}.allocate(10);
  void* kept = nullptr;
  {
    scratch_scope inner{scratch, work};
    EXPECT_EQ(inner.allocate(10), first);
    kept = scratch.allocate(work, 1);
  }
  EXPECT_EQ(scratch.usage().live, 101U);
  scratch.deallocate(work, kept, 1);
}

TEST(scratch, adaptors_above_it_see_what_a_scope_frees) {
  stream const work;
  limiting_adaptor const limited{scratch_resource{counted_pool(), work}, 1_MiB};
  statistics_adaptor const counted{limited};
  for (int step = 0; step < 3; ++step) {
    scratch_scope scope{counted, work};
    (void)scope.allocate(1_MiB);
    EXPECT_THROW((void)scope.allocate(1), out_of_memory);
  }
  EXPECT_EQ(counted.statistics().bytes, (allocation_counter{0, 1_MiB, 3_MiB}));
  EXPECT_EQ(limited.used(), 0U);
}

TEST(scratch, a_scope_frees_what_went_upstream) {
  stream const work;
  stream const other;
  statistics_adaptor const below = counted_pool();
  scratch_resource const scratch{below, work};
  (void)scratch_scope{scratch, other}.allocate(100);
  test::begin_capture(work);
  (void)scratch_scope{scratch, work}.allocate(100);
  (void)test::end_capture(work);
  EXPECT_EQ(below.statistics().bytes, (allocation_counter{0, 100, 200}));
}

TEST(scratch, a_block_freed_on_another_stream_is_reused_behind_its_work) {
  stream const work{stream_flags::non_blocking};
  stream const reader{stream_flags::non_blocking};
  scratch_resource const scratch{counted_pool(), work};
  void* const block = scratch.allocate(work, 1_KiB);
  test::write(work, block, 1_KiB, 1);
  test::order_after(reader, work);
  test::stall const held{reader};
  test::check(reader, block, 1_KiB, 1);
  scratch.deallocate(reader, block, 1_KiB);
  scratch_scope scope{scratch, work};
  ASSERT_EQ(scope.allocate(1_KiB), block);
  EXPECT_FALSE(test::can_finish(work));
  EXPECT_FALSE(held.was_forced());
}

TEST(scratch, idle_chunks_give_way_when_memory_is_short) {
  stream const work;
  scratch_resource const scratch{make_resource("limiting(10MiB)"), work};
  for (std::size_t const bytes : {6_MiB, 9_MiB}) cycle(scratch, bytes, work);
  cycle(scratch, 10_MiB);
}

class special_pool : public ::testing::TestWithParam<char const*> {};
INSTANTIATE_TEST_SUITE_P(each, special_pool,
                         ::testing::Values("fixed_size(64KiB, 2)", "binning(max=2KiB)",
                                           "scratch(4KiB)"));

TEST_P(special_pool, frees_everything_while_upstream_refuses_every_request) {
  limiting_adaptor const below{make_resource("pool"), 1_GiB};
  any_resource const tested = make_resource(GetParam(), below);
  stream const work;
  std::vector<void*> blocks(50);
  for (void*& block : blocks) block = tested.allocate(work, 1_KiB);
  below.set_limit(0);
  for (void* const block : blocks) tested.deallocate(work, block, 1_KiB);
  tested.trim();
  EXPECT_EQ(below.used(), 0U);
}

}  // namespace
}  // namespace millpond

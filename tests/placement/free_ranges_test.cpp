#include "placement/free_ranges.hpp"

#include "placement/live_blocks.hpp"
#include "placement/placement_finder.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

namespace millpond::detail {
namespace {

constexpr address base = 1_GiB;
constexpr std::size_t total = 64_MiB;

class placement : public ::testing::Test {
 protected:
  placement() { free_.add(*first_); }

  range* take(std::size_t size, std::size_t alignment = granule) {
    records_.reserve(free_ranges::records_per_carve);
    range* const found = free_.find({size, alignment, small_zone}, total);
    return found != nullptr ? &free_.carve(*found, align_up(found->begin, alignment), size)
                            : nullptr;
  }

  record_store records_;
  range* first_ = &records_.make_region(base, total, small_zone);
  free_ranges free_{1, records_};
};

TEST(size_bins, rise_with_size_and_cover_every_request) {
  unsigned previous = 0;
  for (std::size_t size = granule; size <= max_request; size += align_up(size / 100, granule)) {
    unsigned const bin = size_bins::bin_of(size);
    ASSERT_TRUE(bin == previous || bin == previous + 1) << size;
    previous = bin;
  }
  EXPECT_LT(size_bins::bin_of(max_request + max_alignment) + 1, size_bins::bin_count);
}

TEST_F(placement, takes_the_closest_fit) {
  std::vector<range*> gaps;
  for (std::size_t const size : {8_KiB, 2_KiB, 4_KiB}) {
    gaps.push_back(take(size));
    ASSERT_NE(take(granule), nullptr);
  }
  address const closest = gaps[2]->begin;
  for (range* const each : gaps) free_.add(*each);
  EXPECT_EQ(take(3_KiB)->begin, closest);
}

TEST_F(placement, refuses_only_what_fits_in_no_gap_and_merges_back_to_one_range) {
  std::mt19937_64 random{1};  // NOLINT(cert-msc51-cpp): repeatable
  std::map<address, range*> taken;
  live_blocks live;
  for (int step = 0; step < 20'000; ++step) {
    std::size_t const size = granule * (1 + (random() % (std::size_t{1} << (random() % 14))));
    std::size_t const alignment = granule << (random() % 4 == 0 ? random() % 10 : 0);
    bool fits = false;
    address gap = base;
    for (auto const& [begin, block] : taken) {
      fits = fits || align_up(gap, alignment) + size <= begin;
      gap = block->end();
    }
    fits = fits || align_up(gap, alignment) + size <= base + total;

    range* const block = take(size, alignment);
    ASSERT_EQ(block != nullptr, fits);
    if (block != nullptr) {
      ASSERT_TRUE(is_aligned(block->begin, alignment) && block->size == size);
      taken[block->begin] = block;
      live.make_room();
      live.add(*block);
    }
    if (block == nullptr || taken.size() > 400) {
      auto const freed = std::next(taken.begin(), static_cast<long>(random() % taken.size()));
      ASSERT_EQ(live.find(freed->first), freed->second);
      free_.add(live.remove(live.find(freed->first)));
      ASSERT_EQ(live.find(freed->first), nullptr);
      taken.erase(freed);
    }
    if (step % 100 == 0) {
      free_.validate();
      validate_region(*first_, total);
    }
  }
  for (auto const& entry : taken) free_.add(*entry.second);
  EXPECT_NE(take(total), nullptr);
}

TEST_F(placement, neighbours_with_different_owners_do_not_merge_but_make_a_placement) {
  free_ranges central{2, records_};
  free_ranges holes{3, records_};
  range* const own = take(1_MiB);
  central.add(*take(1_MiB));
  holes.add(*take(total - 2_MiB));
  free_.add(*own);
  EXPECT_EQ(free_.largest(), 1_MiB);

  placement_finder finder{free_, central};
  EXPECT_EQ(finder.best({2_MiB, granule, small_zone}, 8).value_or(detail::placement{}).begin, base);
  EXPECT_FALSE(finder.best({3_MiB, granule, small_zone}, 8));
  finder.holes = {&holes, 2_MiB};
  EXPECT_EQ(finder.best({5_MiB, granule, small_zone}, 8).value_or(detail::placement{}).missing,
            4_MiB);
}

TEST_F(placement, the_validators_notice_damage) {
  first_->size /= 2;
  EXPECT_THROW(free_.validate(), std::logic_error);
  EXPECT_THROW(validate_region(*first_, total), std::logic_error);
}

}  // namespace
}  // namespace millpond::detail

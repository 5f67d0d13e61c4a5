// What a pool holds beyond its live blocks: after survivors, in long runs, and of addresses.

#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>
#include <vector>

namespace millpond::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

using buffers = std::vector<device_buffer>;

class footprint : public ::testing::Test {
 protected:
  void SetUp() override { MILLPOND_SKIP_UNLESS_SIMULATED(); }
  void TearDown() override { validate_pools(pool_); }

  [[nodiscard]] buffers fill(std::size_t count, std::size_t bytes) const {
    buffers made;
    while (made.size() < count) made.emplace_back(bytes, on_, pool_);
    return made;
  }
  [[nodiscard]] std::size_t reserved_after_trim() const {
    pool_.trim();
    return pool_.usage().reserved;
  }
  static void keep_one_in(std::size_t step, buffers& all) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (index % step != 0) all[index] = {};
    }
  }

  stream on_;
  pool_resource<> pool_;
};

TEST_F(footprint, survivors_keep_about_their_own_size_among_blocks_of_another) {
  for (auto const& [survivor, other] : {std::pair{1_MiB, 3_MiB},
                                        {1_MiB + 4_KiB, 50_MiB},
                                        {3_MiB, 300_MiB},
                                        {9_MiB, 24_MiB},
                                        {12_MiB + 256_KiB, 9_MiB},
                                        {12_MiB + 256_KiB, 49_MiB},
                                        {50_MiB, 7_MiB}}) {
    buffers survivors;
    buffers others;
    while (survivors.size() < 100) {
      others.emplace_back(other, on_, pool_);
      survivors.emplace_back(survivor, on_, pool_);
    }
    others.clear();
    EXPECT_LE(reserved_after_trim(), 125 * survivor) << survivor << " among " << other;
    survivors.clear();
    ASSERT_EQ(reserved_after_trim(), 0U);
  }
}

TEST_F(footprint, blocks_of_an_awkward_size_still_fill_the_limit) {
  pool_.set_cap(16_GiB);
  constexpr std::size_t bytes = 10_MiB + 4_KiB;
  EXPECT_NO_THROW(static_cast<void>(fill(16_GiB / bytes * 96 / 100, bytes)));
}

TEST_F(footprint, small_survivors_keep_no_page_of_an_earlier_workspace) {
  for (bool const is_capped : {false, true}) {
    if (is_capped) pool_.set_cap(16_GiB);
    static_cast<void>(fill(1, is_capped ? 16_GiB : 1_GiB));
    buffers entries = fill(1024, 1_MiB);
    keep_one_in(32, entries);
    EXPECT_EQ(reserved_after_trim(), 32 * 2_MiB);
  }
}

TEST_F(footprint, a_small_block_takes_a_large_page_rather_than_wait_for_it_to_go_back) {
  pool_.set_cap(16_GiB);
  device_buffer workspace{16_GiB, on_, pool_};
  stall const held{on_};
  write(on_, workspace.data(), 1_KiB, 1);
  workspace = {};
  static_cast<void>(fill(4, 1_MiB));
  EXPECT_FALSE(held.was_forced());
}

TEST_F(footprint, small_blocks_fill_the_gaps_between_large_ones_before_the_pool_grows_far) {
  buffers large = fill(1000, 4_MiB);
  keep_one_in(4, large);
  buffers const small = fill(6000, 512_KiB);
  EXPECT_LE(pool_.usage().peak_reserved, 4000_MiB * 115 / 100);
}

TEST_F(footprint, a_long_run_of_large_blocks_stays_near_its_peak) {
  std::mt19937 random{1};  // NOLINT(cert-msc51-cpp): repeatable
  std::uniform_real_distribution<double> exponent{24, 31};
  buffers live;
  for (int step = 0; step < 1000; ++step) {
    live.emplace_back(static_cast<std::size_t>(std::exp2(exponent(random))), on_, pool_);
    while (pool_.usage().live > 8_GiB) {
      std::swap(live[random() % live.size()], live.back());
      live.pop_back();
    }
  }
  EXPECT_LE(pool_.usage().peak_reserved, pool_.usage().peak_live * 115 / 100);
}

TEST_F(footprint, a_refusal_blames_survivors_only_when_their_pages_stand_in_the_way) {
  pool_.set_cap(64_MiB);
  buffers entries = fill(256, 256_KiB);
  keep_one_in(8, entries);
  EXPECT_THAT([&] { return fill(1, 32_MiB); },
              ThrowsMessage<out_of_memory>(
                  HasSubstr("56.00 MiB is idle, but in gaps between long-lived blocks")));
  EXPECT_THAT([&] { return fill(1, 60_MiB); },
              ThrowsMessage<out_of_memory>(Not(HasSubstr("long-lived"))));
}

TEST_F(footprint, a_refusal_names_a_lack_of_addresses) {
  detail::simulated::plan_failure({.call = "reserve_addresses", .as_full = true, .persists = true});
  EXPECT_THAT([&] { return fill(1, 4_MiB); },
              ThrowsMessage<out_of_memory>(HasSubstr("no addresses left")));
  detail::simulated::end_failure();
  EXPECT_THAT([&] { return fill(1, 1024_GiB); },
              ThrowsMessage<out_of_memory>(Not(HasSubstr("addresses"))));
}

TEST_F(footprint, a_small_pool_takes_few_addresses) {
  auto const addresses = [] {
    std::size_t pages = 0;
    std::ifstream{"/proc/self/statm"} >> pages;
    return pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  };
  std::size_t const before = addresses();
  buffers const small = fill(1, 4_KiB);
  buffers const large = fill(1, 4_MiB);
  EXPECT_LT(addresses(), before + 4_GiB);
}

}  // namespace
}  // namespace millpond::test

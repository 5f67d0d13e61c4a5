#include "kmeans.hpp"

#include <millpond/testing/gtest.hpp>

#include <algorithm>

MILLPOND_CHECK_EVERY_TEST();

namespace {

std::vector<point> two_pairs() { return {{0, 0}, {2, 0}, {100, 50}, {100, 54}}; }

TEST(kmeans, finds_the_means) {
  clustering found = kmeans(two_pairs(), 2, 4);
  std::ranges::sort(found.centres, {}, &point::x);
  EXPECT_EQ(found.centres.at(0).x, 1);
  EXPECT_EQ(found.centres.at(1).y, 52);
  EXPECT_EQ(found.inertia, 10);
}

TEST(kmeans, needs_no_more_memory_for_more_rounds) {
  millpond::testing::peak_check const one_round;
  kmeans(two_pairs(), 2, 4, 1);
  MILLPOND_EXPECT_PEAK_AT_MOST(one_round.peak(), kmeans(two_pairs(), 2, 4, 100));
}

TEST(kmeans, leaks_nothing_when_memory_runs_out) {
  EXPECT_GT(millpond::testing::fail_each_allocation([] { kmeans(two_pairs(), 2, 2, 2); }), 6);
}

}  // namespace

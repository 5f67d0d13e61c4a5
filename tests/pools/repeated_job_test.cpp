#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace millpond::test {
namespace {

/// The same calls each time, on two streams. Returns whether none was refused.
bool run_job(resource_ref pool, std::array<stream_ref, 2> streams, unsigned seed) {
  struct block {
    void* memory = nullptr;
    std::size_t bytes = 0;
    stream_ref user;
  };
  std::mt19937 random{seed};
  std::array<block, 24> live;
  bool finished = true;
  try {
    for (int step = 0; step < 400; ++step) {
      block& replaced = live[random() % live.size()];
      pool.deallocate(replaced.user, replaced.memory, replaced.bytes);
      replaced = {};
      std::size_t const bytes = 1 + (random() % (64_MiB >> (random() % 8)));
      stream_ref const user = streams[random() % 2];
      replaced = {pool.allocate(user, bytes), bytes, user};
      write(user, replaced.memory, bytes, 1);
    }
  } catch (out_of_memory const&) {
    finished = false;
  }
  for (block const& each : live) pool.deallocate(each.user, each.memory, each.bytes);
  return finished;
}

// Later runs place their blocks differently, so the least cap for one has no page to spare.
TEST(repeated_job, finishes_ten_times_within_five_percent_of_the_least_cap_for_once) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  stream const owned{stream_flags::non_blocking};
  raw_stream const raw = make_raw_stream();
  for (unsigned seed = 0; seed < 4; ++seed) {
    pool_resource const roomy;
    ASSERT_TRUE(run_job(roomy, {owned, owned}, seed));
    std::size_t cap = align_up(roomy.usage().peak_live, 2_MiB);
    while (!run_job(pool_resource{{.max_size = cap}}, {owned, raw}, seed)) cap += 2_MiB;

    pool_resource const pool{{.max_size = cap + (cap / 20)}};
    for (int round = 1; round <= 10; ++round) {
      ASSERT_TRUE(run_job(pool, {owned, raw}, seed)) << "run " << round << " of job " << seed;
    }
  }
}

}  // namespace
}  // namespace millpond::test

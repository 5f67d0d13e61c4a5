#include "driver/simulated/controls.hpp"
#include "pools/validate_pools.hpp"
#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <gtest/gtest.h>

#include <array>
#include <vector>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;

/// Growth, sharing, waits, page moves, a move of a live block and a trim. Any call may fail.
void run_scenario(resource_ref pool, std::array<stream_ref, 2> streams) {
  struct block {
    void* memory;
    std::size_t bytes;
    stream_ref stream;
  };
  std::vector<block> live;
  auto const attempt = [](auto call) {
    try {
      call();
    } catch (cuda_error const&) {     // NOLINT(bugprone-empty-catch): the planned failure
    } catch (out_of_memory const&) {  // NOLINT(bugprone-empty-catch): the planned failure
    }
  };
  auto const free_oldest = [&] {
    pool.deallocate(live.front().stream, live.front().memory, live.front().bytes);
    live.erase(live.begin());
  };
  std::size_t turn = 0;
  for (std::size_t const bytes : {1_KiB, 21_MiB, 3_MiB, 41_MiB, 1_MiB, 33_MiB, 3_MiB}) {
    stream_ref const on = streams[turn++ % 2];
    attempt([&] { live.push_back({pool.allocate(on, bytes), bytes, on}); });
    if (live.size() > 2) free_oldest();
  }
  if (!live.empty()) {
    block& grown = live.front();
    attempt([&] {
      if (void* const moved =
              pool.share()->grow(grown.stream, grown.memory, grown.bytes, 70_MiB, 256)) {
        grown = {moved, 70_MiB, grown.stream};
      }
    });
    attempt([&] { pool.record_use(live.back().memory, streams[1]); });
  }
  while (!live.empty()) free_oldest();
  attempt([&] { pool.trim(); });
}

class failing_driver : public ::testing::TestWithParam<char const*> {
 protected:
  static void fail_each_call(simulated::failure plan) {
    stream const owned{stream_flags::non_blocking};
    raw_stream const raw = make_raw_stream();
    simulated::live_objects const before = simulated::count_live_objects();
    for (bool failed = true; failed; ++plan.nth) {
      {
        any_resource const pool = make_resource(GetParam());
        simulated::plan_failure(plan);
        run_scenario(pool, {owned, raw});
        std::optional<std::string> const call = simulated::end_failure();
        failed = call.has_value();
        SCOPED_TRACE(call.value_or("nothing") + " failed, call " + std::to_string(plan.nth));
        validate_pools(pool);
        pool.deallocate(owned, pool.allocate(owned, 80_MiB), 80_MiB);
        EXPECT_EQ(pool.usage().live, 0U);
      }
      ASSERT_EQ(simulated::count_live_objects(), before) << "after failing call " << plan.nth;
    }
    EXPECT_GT(plan.nth, 4U);
  }
};

INSTANTIATE_TEST_SUITE_P(pool, failing_driver,
                         ::testing::Values("pool(max=80MiB)", "pool(max=80MiB) | cuda"));

TEST_P(failing_driver, an_error_in_any_call_loses_nothing) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  fail_each_call({.spare_releases = true});
}

TEST_P(failing_driver, everything_can_be_freed_while_the_device_stays_full) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  fail_each_call({.as_full = true, .persists = true});
}

TEST(pool, a_free_that_can_record_no_fence_loses_nothing) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  any_resource const pool = make_resource("pool(max=2MiB)");
  raw_stream const user = make_raw_stream();
  void* const block = pool.allocate(user, 2_MiB);
  pool.record_use(block, user);
  write(user, block, 2_MiB, 1);
  simulated::plan_failure({.call = "record", .persists = true});
  pool.deallocate(user, block, 2_MiB);
  EXPECT_EQ(simulated::end_failure(), "record");

  stream const next{stream_flags::non_blocking};
  ASSERT_EQ(pool.allocate(next, 2_MiB), block);
  write(next, block, 2_MiB, 2);
  pool.deallocate(next, block, 2_MiB);
}

}  // namespace
}  // namespace millpond::test

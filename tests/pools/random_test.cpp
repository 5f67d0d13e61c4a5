#include "pools/model.hpp"
#include "pools/pool_engine.hpp"
#include "pools/validate_pools.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <ostream>

namespace millpond::test {

void validate_pools(resource_ref stack) {
  detail::layer_share const outermost = stack.share();
  if (auto* const engine = dynamic_cast<detail::pool_engine*>(outermost.get())) engine->validate();
  for (detail::layer* const upstream : outermost->upstreams())
    validate_pools(resource_ref{*upstream});
}

namespace {

using ::testing::IsEmpty;
using ::testing::Not;

constexpr std::size_t operations_per_seed = 5'000;

struct scenario {
  char const* stack;
  model_options options;
  bool is_tight = true;

  friend std::ostream& operator<<(std::ostream& out, scenario const& shown) {
    return out << shown.stack;
  }
};

/// `MILLPOND_MODEL_SEEDS` makes a longer run.
std::uint64_t seed_count() {
  char const* const given = std::getenv("MILLPOND_MODEL_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoull(given) : 6;
}

class random_program : public ::testing::TestWithParam<scenario> {};

TEST_P(random_program, is_served_safely) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  std::size_t refusals = 0;
  for (std::uint64_t seed = 0; seed < seed_count(); ++seed) {
    any_resource const tested = make_resource(GetParam().stack);
    model_options options = GetParam().options;
    options.validate = [&] { validate_pools(tested); };
    model program{tested, options, seed};
    ASSERT_THAT(program.run(operations_per_seed), IsEmpty()) << "with seed " << seed;
    refusals += program.refusals();

    tested.trim();
    ASSERT_EQ(tested.usage().live, 0U);
    if (!tested.describe().starts_with("arena")) {
      ASSERT_EQ(tested.usage().reserved, 0U) << "with seed " << seed;
    }
  }
  EXPECT_EQ(refusals != 0, GetParam().is_tight);
}

INSTANTIATE_TEST_SUITE_P(pools, random_program,
                         ::testing::Values(scenario{"pool(max=128MiB)", {24_MiB, 128_MiB, 2_MiB}},
                                           scenario{"pool(max=8GiB)", {2_GiB, 8_GiB, 16_MiB}},
                                           scenario{"pool(max=4MiB)", {256_KiB, 4_MiB, 2_MiB}},
                                           scenario{"pool", {128_MiB}, false},
                                           scenario{"pool(max=128MiB) | cuda", {24_MiB}},
                                           scenario{"pool | limiting(128MiB) | pool", {24_MiB}},
                                           scenario{"arena(64MiB)", {8_MiB}}));

/// A pool that takes a block to be safe for all as soon as it is freed.
struct pool_without_fences {
  any_resource pool = make_resource("pool(max=128MiB)");

  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const {
    return pool.allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref /*stream*/, void* block, std::size_t bytes,
                  std::size_t alignment) const {
    pool.deallocate_sync(block, bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) const { pool.record_use(block, stream); }
};

TEST(random_program_check, fails_when_a_fence_is_left_out) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  model program{share<pool_without_fences>(), {24_MiB}, 0};
  EXPECT_THAT(program.run(operations_per_seed), Not(IsEmpty()));
}

}  // namespace
}  // namespace millpond::test

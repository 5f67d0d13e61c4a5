#include "conformance/random_stack.hpp"
#include "driver/driver.hpp"
#include "model/world.hpp"
#include "support/own_streams.hpp"
#include "support/setting.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>

namespace millpond::test {
namespace {

using ::testing::IsEmpty;
using ::testing::Not;

struct scenario {
  char const* stack;  ///< Null for another random one with each seed.
  model_options options;
  /// What must happen, beside all that the program itself decides on.
  std::vector<event> shows;
  std::uint64_t seeds = 8;
  std::size_t operations = 5'000;  ///< For each seed.

  friend std::ostream& operator<<(std::ostream& out, scenario const& shown) {
    return out << (shown.stack != nullptr ? shown.stack : "random stacks");
  }
};

class random_program : public ::testing::TestWithParam<scenario> {
 protected:
  /// Odd seeds are on the second device, and one in four has four threads.
  void run_seed(std::uint64_t seed) {
    scenario const& chosen = GetParam();
    std::string const text = chosen.stack != nullptr ? chosen.stack : random_stack(seed, false);
    SCOPED_TRACE(absl::StrCat(text, ", with seed ", seed));
    scoped_device const home{static_cast<int>(seed % 2)};
    any_resource const tested = confine_to_own_streams(make_resource(text));
    world model{tested, chosen.options, seed % 8 == 2 || seed % 8 == 7 ? 4U : 1U};
    ASSERT_THAT(model.run(seed, setting("MILLPOND_MODEL_OPERATIONS", chosen.operations)),
                IsEmpty());
    counts_.add(model.counts());

    // Whatever has been freed is one piece again.
    tested.deallocate_sync(tested.allocate_sync(chosen.options.cap), chosen.options.cap);
    tested.trim();
    ASSERT_EQ(tested.usage().live, 0U);
    if (chosen.stack != nullptr && !text.starts_with("arena")) {
      ASSERT_EQ(tested.usage().reserved, 0U);
    }
  }

  event_counts counts_{};
};

TEST_P(random_program, is_served_safely) {
  std::uint64_t const first = setting("MILLPOND_MODEL_FIRST_SEED", 0);
  std::uint64_t const seeds = setting("MILLPOND_MODEL_SEEDS", GetParam().seeds);
  for (std::uint64_t seed = first; seed < first + seeds && !HasFailure(); ++seed) run_seed(seed);

  std::cout << GetParam();
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    std::cout << (index == 0 ? ": " : ", ") << counts_[index] << ' ' << event_names[index];
  }
  std::cout << '\n';
  if (HasFailure() || seeds < GetParam().seeds) return;
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    auto const kind = static_cast<event>(index);
    if (kind < first_up_to_the_resource || std::ranges::count(GetParam().shows, kind) != 0) {
      EXPECT_NE(counts_[index], 0U) << event_names[index];
    }
  }
}

std::vector<scenario> scenarios() {
  using enum event;
  std::vector const tight{refusal, stream_wait, device_wait, growth_in_place};
  std::vector const paged{refusal, stream_wait, device_wait, growth_in_place, page_move};
  std::vector const large{refusal, stream_wait, growth_in_place, page_move, growth_by_moving};
  std::vector const sleepy{refusal, sleep, free_while_asleep, refused_wake};
  return {
      {"pool(max=128MiB)", {24_MiB, 128_MiB, 2_MiB}, paged},
      {"pool(max=8GiB)", {768_MiB, 8_GiB, 16_MiB}, large, 8, 2'000},
      {"pool",
       {.largest_block = 512_MiB, .changes_cap = true},
       {cap_change, refusal, page_move},
       8,
       2'000},
      {"pool(max=4MiB)", {256_KiB, 4_MiB, 2_MiB}, tight},
      {"pool", {128_MiB}, {growth_in_place, page_move}},
      {"pool(max=24MiB)",
       {.largest_block = 4_MiB, .cap = 24_MiB, .page_size = 2_MiB, .sleeps = true},
       sleepy,
       8,
       1'200},
      {"pool(max=128MiB, keep=16MiB)", {24_MiB, 128_MiB, 2_MiB}, {refusal, page_move}, 8, 2'000},
      {"pool(max=128MiB) | cuda", {24_MiB, 128_MiB}, tight},
      {"pool | limiting(128MiB) | pool", {24_MiB, 128_MiB}, tight},
      {"arena(64MiB)", {8_MiB, 64_MiB}, tight},
      {"fixed_size(1MiB, blocks_per_chunk=4) | limiting(64MiB)",
       {1_MiB, 1_MiB},
       {refusal, stream_wait}},
      {"binning(max=256KiB) | pool(max=128MiB)", {24_MiB, 128_MiB}, paged},
      {"scratch(chunk=1MiB) | pool(max=128MiB)", {8_MiB, 128_MiB}, {}},
      {nullptr, {128_KiB}, {}, 40, 1'000}};
}

INSTANTIATE_TEST_SUITE_P(pools, random_program, ::testing::ValuesIn(scenarios()));

/// A pool that takes a block to be safe for all as soon as it is freed.
struct pool_without_fences {
  any_resource pool = make_resource("pool(max=128MiB)");

  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const {
    return pool.allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) const {
    bool const in_capture = !stream.is_none() && detail::active_driver().may_be_capturing(stream);
    pool.deallocate(in_capture ? stream : stream_ref::none(), block, bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) const { pool.record_use(block, stream); }
};

TEST(random_program_check, fails_when_a_fence_is_left_out) {
  world model{share<pool_without_fences>(), {24_MiB}, 1};
  EXPECT_THAT(model.run(0, 5'000), Not(IsEmpty()));
}

}  // namespace
}  // namespace millpond::test

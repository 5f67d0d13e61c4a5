#include "sleep/sleep_fixture.hpp"

#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/adaptors/tag_adaptor.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <thread>

namespace millpond::test {
namespace {

using tags = sleep_fixture;

TEST(scoped_tag, the_innermost_counts_and_only_on_its_thread) {
  {
    scoped_tag const outer{"weights"};
    {
      scoped_tag const inner{""};
      EXPECT_TRUE(current_tag().empty());
    }
    EXPECT_EQ(current_tag(), memory_tag{std::string{"weights"}});
    std::jthread{[borrowed = current_tag()] {
      EXPECT_TRUE(current_tag().empty());
      scoped_tag const task{borrowed};
      EXPECT_EQ(current_tag().name(), "weights");
    }}.join();
  }
  EXPECT_TRUE(current_tag().empty());
}

TEST_F(tags, share_one_cap_and_take_each_others_idle_memory) {
  free(make("", 200_MiB));
  block const& weights = make("weights", 200_MiB);
  try {
    make("cache", 100_MiB);
    ADD_FAILURE() << "the cap was passed";
  } catch (out_of_memory const& error) {
    EXPECT_EQ(error.facts().live, 200_MiB);
    EXPECT_EQ(error.facts().reserved, 200_MiB);
  }
  free(weights);
  make("", 256_MiB);
  EXPECT_EQ(stack.usage().peak_reserved, 256_MiB);
}

TEST_F(tags, a_tag_that_began_under_a_low_cap_grows_once_that_is_lifted) {
  pool_resource const pool = find_layer<pool_resource>(stack).value();
  pool.set_cap(4_MiB);
  make("weights", 1_KiB);
  pool.set_cap(std::nullopt);
  make("weights", 100_MiB);
}

TEST_F(tags, a_bad_free_of_a_tagged_block_is_reported_and_ignored) {
  block const& tagged = make("weights", 1_KiB);
  stack.deallocate(work, tagged.memory, 2_KiB);
  EXPECT_THAT(take_reports(),
              testing::ElementsAre(testing::Field(&kept_report::kind, report_kind::bad_free)));
  EXPECT_EQ(stack.usage().live, 1_KiB);
}

TEST_F(tags, the_adaptor_overrides_the_thread_and_is_described_as_it_was_written) {
  tag_adaptor const weights{stack, "the weights, all"};
  EXPECT_EQ(make_resource(weights.describe()).describe(), weights.describe());
  EXPECT_THROW((tag_adaptor{stack, ""}), std::invalid_argument);
  scoped_tag const other{"cache"};
  device_buffer buffer{1_MiB, work, weights};
  buffer.resize(5_MiB);
  weights.sleep("cache");
  EXPECT_EQ(stack.usage().asleep, 0U);
  weights.sleep("the weights, all");
  EXPECT_EQ(stack.usage().asleep, buffer.capacity());
  EXPECT_THAT([&] { buffer.resize(50_MiB); }, throws_saying("asleep"));
}

TEST_F(tags, sleep_passes_through_every_adaptor) {
  for (char const* const description :
       {"statistics | limiting(1GiB) | thread_safe | tracking | pool",
        "logging(/dev/null) | flight_recorder(/dev/null, signal=none) | aligned(4KiB) | pool",
        "fallback(to=pool) | limiting(3MiB) | pool", "guard | pool",
        "guard | aligned(1MiB) | guard | pool"}) {
    SCOPED_TRACE(description);
    use(description);
    make("weights", 2_MiB);
    make("weights", 2_MiB);
    free(make("cache", 5_KiB));
    block& cache = make("cache", 5_KiB);
    block const& dropped = make("cache", 7_KiB);
    stack.sleep("weights");
    stack.sleep("cache", {.keep = false});
    EXPECT_EQ(stack.usage().reserved, 0U);
    free(dropped);
    stack.trim();
    EXPECT_EQ(stack.usage().asleep, stack.usage().live);
    stack.wake();
    cache.value = 0;
  }
}

TEST_F(tags, a_guard_still_finds_an_overrun_after_a_discard) {
  use("guard | pool");
  block& guarded = make("", 1_KiB);
  stack.sleep({.keep = false});
  stack.wake();
  write(work, guarded.memory, guarded.bytes + 1, guarded.value);
  free(guarded);
  EXPECT_THAT(take_reports(), testing::ElementsAre(testing::Field(&kept_report::message,
                                                                  testing::HasSubstr("overrun"))));
}

TEST_F(tags, a_layer_that_divides_chunks_takes_them_untagged) {
  for (char const* const description : {"pool", "binning", "scratch", "fixed_size(1KiB)"}) {
    SCOPED_TRACE(description);
    any_resource const above = make_resource(description, stack);
    scoped_tag const scope{"weights"};
    device_buffer buffer{1_KiB, work, above};
    stack.sleep("weights");
    EXPECT_EQ(stack.usage().asleep, 0U);
    stack.wake();
  }
}

struct passing_resource {
  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const {
    return below.allocate(stream, bytes, alignment);
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) const {
    below.deallocate(stream, block, bytes, alignment);
  }
  void sleep(tag_choice tag, sleep_options options) const { below.sleep(tag, options); }
  void wake(tag_choice tag) const { below.wake(tag); }
  [[nodiscard]] int device() const { return below.device(); }

  any_resource below;
};

TEST_F(tags, a_users_adaptor_passes_sleep_on_and_is_woken_if_the_rest_refuses) {
  make("weights", 1_MiB);
  auto const own = share<passing_resource>(stack);
  own.sleep("weights");
  EXPECT_EQ(stack.usage().reserved, 0U);
  own.wake("weights");
  EXPECT_THAT([&] { make_resource("fallback(to=cuda)", own).sleep(); },
              throws_saying("cannot sleep"));
  EXPECT_EQ(stack.usage().asleep, 0U);
}

}  // namespace
}  // namespace millpond::test

#include "c/c_fixture.hpp"

namespace millpond::test {
namespace {

using testing::HasSubstr;

TEST_F(c_interface, a_tag_sleeps_and_wakes_and_its_blocks_are_freed_by_address) {
  EXPECT_SUCCESS(millpond_push_tag("weights"));
  void* const weights = allocate(3_MiB);
  EXPECT_SUCCESS(millpond_push_tag("cache"));
  void* const cache = allocate(1_MiB);
  void* const dropped = allocate(1_KiB);
  write(stream_ref::legacy(), weights, 3_MiB, 1);
  write(stream_ref::legacy(), cache, 1_MiB, 2);

  EXPECT_SUCCESS(millpond_sleep(nullptr, "weights", MILLPOND_KEEP));
  EXPECT_SUCCESS(millpond_sleep(nullptr, "cache", MILLPOND_DISCARD));
  EXPECT_SUCCESS(millpond_free(dropped));
  millpond_memory_usage usage;
  EXPECT_SUCCESS(millpond_usage(nullptr, &usage));
  EXPECT_EQ(usage.reserved, 0U);
  EXPECT_EQ(usage.asleep, 4_MiB);
  EXPECT_EQ(usage.saved, 3_MiB);
  void* refused = nullptr;
  EXPECT_EQ(millpond_malloc(&refused, 1), MILLPOND_ERROR_OTHER);
  EXPECT_THAT(millpond_last_error(), HasSubstr("\"cache\""));

  EXPECT_SUCCESS(millpond_pop_tag());
  EXPECT_SUCCESS(millpond_pop_tag());
  EXPECT_SUCCESS(millpond_wake(nullptr, nullptr));
  check(stream_ref::legacy(), weights, 3_MiB, 1);
  check(stream_ref::legacy(), cache, 1_MiB, 0);
  EXPECT_SUCCESS(millpond_free_async(weights, nullptr));
  EXPECT_SUCCESS(millpond_free(cache));
  EXPECT_EQ(millpond_free(cache), MILLPOND_ERROR_BAD_FREE);
  EXPECT_EQ(take_reports().size(), 1U);
  EXPECT_EQ(live_bytes(), 0U);
}

TEST_F(c_interface, a_mistake_about_tags_is_an_invalid_argument) {
  EXPECT_EQ(millpond_push_tag(nullptr), MILLPOND_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(millpond_pop_tag(), MILLPOND_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(millpond_sleep(nullptr, "never used", MILLPOND_KEEP), MILLPOND_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(millpond_last_error(), HasSubstr("no tag"));
}

}  // namespace
}  // namespace millpond::test

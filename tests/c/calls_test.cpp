#include "c/c_fixture.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/label.hpp>
#include <millpond/upstream/callback_resource.hpp>

#include <cstdint>
#include <thread>

namespace millpond::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

void expect_failure(millpond_status found, millpond_status expected, char const* cause) {
  EXPECT_EQ(found, expected);
  EXPECT_THAT(millpond_last_error(), HasSubstr(cause));
}

TEST_F(c_interface, takes_zero_bytes_and_null_blocks_as_cuda_does) {
  void* const first = allocate(1);
  void* block = &block;
  EXPECT_SUCCESS(millpond_malloc(&block, 0));
  EXPECT_EQ(block, nullptr);
  EXPECT_SUCCESS(millpond_free(nullptr));
  EXPECT_SUCCESS(millpond_free_async(nullptr, nullptr));
  EXPECT_SUCCESS(millpond_record_use(nullptr, nullptr));
  millpond_stack_release(nullptr);
  EXPECT_SUCCESS(millpond_free(first));
}

TEST_F(c_interface, names_the_cause_of_a_bad_argument) {
  constexpr millpond_status invalid = MILLPOND_ERROR_INVALID_ARGUMENT;
  void* block = allocate(1);
  expect_failure(millpond_malloc(nullptr, 1), invalid, "block is a null pointer");
  EXPECT_SUCCESS(millpond_free(block));
  expect_failure(millpond_record_use(block, nullptr), invalid, "no live block");
  expect_failure(millpond_stack_malloc(nullptr, &block, 1, 3), invalid, "a power of two");
  expect_failure(millpond_configure(nullptr), invalid, "stack is a null pointer");
  expect_failure(millpond_configure("pol"), invalid, "\"pol\" is no layer");
  expect_failure(millpond_usage(nullptr, nullptr), invalid, "usage is a null pointer");
  expect_failure(millpond_push_label(nullptr), invalid, "name is a null pointer");
  expect_failure(millpond_pop_label(), invalid, "no label");
  expect_failure(millpond_leak_check_end(nullptr), invalid, "check is a null pointer");

  millpond_stack* on_host = nullptr;
  EXPECT_SUCCESS(millpond_stack_create(&on_host, "host"));
  expect_failure(millpond_stack_install(on_host), invalid, "only the host");
  millpond_stack_release(on_host);
  std::jthread{[] { EXPECT_STREQ(millpond_last_error(), ""); }}.join();
}

TEST_F(c_interface, runs_out_of_memory_and_goes_on) {
  EXPECT_SUCCESS(millpond_configure("limiting(1MiB) | pool"));
  void* const held = allocate(1_MiB);
  for (std::size_t const bytes : {std::size_t{1}, SIZE_MAX}) {
    void* block = &block;
    expect_failure(millpond_malloc(&block, bytes), MILLPOND_ERROR_OUT_OF_MEMORY, "limiting(1MiB)");
    EXPECT_EQ(block, nullptr);
  }
  EXPECT_SUCCESS(millpond_free_async(held, nullptr));
  EXPECT_SUCCESS(millpond_free(allocate(1_MiB)));
}

TEST_F(c_interface, a_free_on_the_legacy_stream_orders_all_work_of_the_blocking_streams) {
  raw_stream const earlier = make_raw_stream(true);
  raw_stream const later = make_raw_stream(true);
  void* const shared = allocate(256);
  for (int round = 0; round < 200; ++round) {  // past the frees that the pool fences
    void* unrelated = nullptr;
    EXPECT_SUCCESS(millpond_malloc_async(&unrelated, 256, nullptr));
    write(round % 2 == 0 ? earlier.get() : later.get(), shared, 256, 1);
    EXPECT_SUCCESS(millpond_free_async(unrelated, nullptr));
  }
  EXPECT_SUCCESS(millpond_free(shared));
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_F(c_interface, lets_no_exception_out) {
  set_current_device_resource(
      callback_resource{[](stream_ref, std::size_t, std::size_t) -> void* { throw 7; },  // NOLINT
                        [](stream_ref, void*, std::size_t, std::size_t) {}});
  void* block = nullptr;
  expect_failure(millpond_malloc(&block, 1), MILLPOND_ERROR_OTHER, "no std::exception");
}

TEST_F(c_interface, free_waits_for_the_device_and_free_async_does_not) {
  raw_stream const work = make_raw_stream();
  void* const first = allocate(1_MiB, work.get());
  void* const second = allocate(1_MiB, work.get());
  stall const held{work.get()};
  write(work.get(), second, 1_MiB, 1);
  EXPECT_SUCCESS(millpond_free_async(first, work.get()));
  EXPECT_FALSE(held.was_forced());
  EXPECT_SUCCESS(millpond_free(second));
  EXPECT_TRUE(held.was_forced());
}

TEST_F(c_interface, record_use_holds_a_block_back) {
  raw_stream const owner = make_raw_stream();
  raw_stream const reader = make_raw_stream();
  void* const block = allocate(1_MiB, owner.get());
  write(owner.get(), block, 1_MiB, 1);
  order_after(reader.get(), owner.get());
  stall held{reader.get()};
  check(reader.get(), block, 1_MiB, 1);
  EXPECT_SUCCESS(millpond_record_use(block, reader.get()));
  EXPECT_SUCCESS(millpond_free_async(block, owner.get()));
  void* const next = allocate(1_MiB, owner.get());
  EXPECT_NE(next, block);
  held.release();
  EXPECT_SUCCESS(millpond_free(next));
}

TEST_F(c_interface, works_in_a_capture) {
  raw_stream const work = make_raw_stream();
  EXPECT_SUCCESS(millpond_free_async(allocate(1_MiB, work.get()), work.get()));
  begin_capture(work.get());
  void* const block = allocate(1_MiB, work.get());
  write(work.get(), block, 1_MiB, 3);
  check(work.get(), block, 1_MiB, 3);
  EXPECT_SUCCESS(millpond_free_async(block, work.get()));
  launch(end_capture(work.get()), work.get());
  EXPECT_EQ(live_bytes(), 0);
}

TEST_F(c_interface, allocates_on_the_streams_device_and_frees_from_any) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  void* const on_first = allocate(100);
  set_current_device(1);
  raw_stream const second = make_raw_stream();
  void* const by_current_device = allocate(20);
  set_current_device(0);
  void* const by_stream = allocate(3, second.get());
  EXPECT_EQ(per_device_resource(0).usage().live, 100);
  EXPECT_EQ(per_device_resource(1).usage().live, 23);

  stall const held{second.get()};
  EXPECT_SUCCESS(millpond_free(by_stream));
  EXPECT_TRUE(held.was_forced());
  EXPECT_SUCCESS(millpond_free_async(by_current_device, nullptr));
  EXPECT_EQ(current_device(), 0);
  EXPECT_EQ(per_device_resource(1).usage().live, 0);
  EXPECT_SUCCESS(millpond_free(on_first));
}

TEST_F(c_interface, a_leak_check_reports_labelled_leaks_and_bad_frees) {
  void* const older = allocate(7);
  millpond_leak_check* leaks = nullptr;
  EXPECT_SUCCESS(millpond_leak_check_begin(&leaks));
  EXPECT_SUCCESS(millpond_free_async(allocate(50), nullptr));
  EXPECT_SUCCESS(millpond_push_label("train"));
  EXPECT_SUCCESS(millpond_push_label("forward"));
  void* const leaked = allocate(100);
  EXPECT_SUCCESS(millpond_pop_label());
  EXPECT_EQ(current_label().text(), "train");
  EXPECT_SUCCESS(millpond_pop_label());
  EXPECT_EQ(millpond_free(&leaks), MILLPOND_ERROR_BAD_FREE);
  EXPECT_EQ(millpond_leak_check_end(leaks), MILLPOND_ERROR_CHECK_FAILED);
  EXPECT_THAT(millpond_last_error(),
              AllOf(HasSubstr("leaked 100 B in 1 block"), HasSubstr("train/forward"),
                    HasSubstr("ignored a free")));
  EXPECT_SUCCESS(millpond_free(leaked));
  EXPECT_SUCCESS(millpond_free(older));
}

}  // namespace
}  // namespace millpond::test

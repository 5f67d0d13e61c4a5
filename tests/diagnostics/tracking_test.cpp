#include "diagnostics/matchers.hpp"

#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/ordering/stream.hpp>

#include <dlfcn.h>

#include <thread>
#include <vector>

namespace millpond::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void on_eight_threads(std::function<void(std::size_t)> const& work) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (std::size_t index = 0; index < 8; ++index) threads.emplace_back(work, index);
}

TEST(tracking, keeps_size_stream_label_and_stack) {
  auto const tracked = *find_layer<tracking_adaptor>(make_resource("tracking(stacks) | pool"));
  stream const work;
  scoped_label const phase{"load"};
  int const line = __LINE__ + 1;
  void* const block = tracked.allocate(work, 1000);

  auto const all = tracked.outstanding();
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all[0].block, block);
  EXPECT_EQ(all[0].bytes, 1000);
  EXPECT_EQ(all[0].stream, work.get());
  EXPECT_EQ(all[0].label.text(), "load");
  ASSERT_EQ(all[0].stack.frames().size(), 1) << all[0].stack.describe();
  EXPECT_EQ(all[0].stack.origin().line, line);
  EXPECT_THAT(all[0].stack.origin().function, HasSubstr("keeps_size_stream_label_and_stack"));

  tracked.deallocate(work, block, 1000);
  EXPECT_THAT(tracked.outstanding(), IsEmpty());
}

TEST(tracking, takes_only_an_exit_status_that_can_be_set) {
  EXPECT_EQ(make_resource("tracking(exit_status=3) | cuda").describe(),
            "tracking(exit_status=3) | cuda");
  EXPECT_THROW(check_description("tracking(exit_status=256)"), std::invalid_argument);
  EXPECT_THROW(check_description("tracking(quiet, exit_status=1)"), std::invalid_argument);
  EXPECT_THROW((tracking_adaptor{make_resource("cuda"), {.exit_status = -1}}),
               std::invalid_argument);
}

TEST(tracking, reports_at_its_end_unless_quiet) {
  auto const pool = make_resource("pool");
  pool.deallocate_sync(tracking_adaptor{pool, {.quiet = true}}.allocate_sync(10), 10);
  EXPECT_THAT(take_reports(), IsEmpty());
  pool.deallocate_sync(tracking_adaptor{pool}.allocate_sync(10), 10);
  EXPECT_THAT(take_reports(),
              ElementsAre(reported(report_kind::leak, "leaked 10 B in 1 block.*tracking.stacks")));
}

TEST(tracking, follows_a_block_that_grows) {
  tracking_adaptor const tracked{make_resource("pool")};
  stream const work;
  void* const block = tracked.allocate(work, 32_MiB);
  void* const grown = tracked.share()->grow(work, block, 32_MiB, 48_MiB, default_alignment);
  ASSERT_NE(grown, nullptr);
  EXPECT_EQ(tracked.outstanding_bytes(), 48_MiB);
  tracked.deallocate(work, grown, 48_MiB);
  EXPECT_EQ(tracked.outstanding_bytes(), 0);
}

TEST(tracking, keeps_its_record_when_growth_fails) {
  tracking_adaptor const tracked{make_resource("pool(max=64MiB)")};
  void* const block = tracked.allocate({}, 32_MiB);
  try {
    EXPECT_EQ(tracked.share()->grow({}, block, 32_MiB, 1_GiB, default_alignment), nullptr);
  } catch (out_of_memory const&) {
    // Either way of failing will do.
  }
  EXPECT_EQ(tracked.outstanding_bytes(), 32_MiB);
  tracked.deallocate({}, block, 32_MiB);
}

TEST(tracking, ends_at_zero_when_eight_threads_cycle_one_size) {
  tracking_adaptor const tracked{make_resource("pool"), {.stacks = true}};
  stream const shared;
  on_eight_threads([&](std::size_t) {
    for (int round = 0; round < 20'000; ++round) {
      tracked.deallocate(shared, tracked.allocate(shared, 4_KiB), 4_KiB);
    }
  });
  EXPECT_THAT(tracked.outstanding(), IsEmpty());
}

TEST(tracking, finds_blocks_of_other_threads_and_keeps_no_empty_ones) {
  tracking_adaptor const tracked{make_resource("pool")};
  std::vector<void*> blocks(8'000);
  auto const size_of = [](std::size_t index) { return index % 3 * 100; };
  on_eight_threads([&](std::size_t thread) {
    for (std::size_t index = thread * 1000; index < (thread + 1) * 1000; ++index) {
      blocks[index] = tracked.allocate({}, size_of(index));
    }
  });
  EXPECT_EQ(tracked.outstanding().size(), 5'333);
  on_eight_threads([&](std::size_t thread) {
    for (std::size_t index = thread; index < blocks.size(); index += 8) {
      tracked.deallocate({}, blocks[index], size_of(index));
    }
  });
  EXPECT_THAT(tracked.outstanding(), IsEmpty());
}

tracked_allocation block_in(std::string const& phase, std::size_t bytes, call_stack stack = {}) {
  scoped_label const scope{phase};
  return {.bytes = bytes, .label = current_label(), .stack = stack};
}

TEST(leak_report, groups_by_stack_with_the_largest_first) {
  call_stack const often = call_stack::capture();
  call_stack const once = call_stack::capture();
  std::vector blocks{block_in("", 500, once), block_in("exempt", 9000, once)};
  blocks.back().exempt = true;
  for (std::size_t step = 1; step <= 5; ++step) {
    blocks.push_back(block_in(std::to_string(step), step * 40, often));
  }
  leak_report const report{blocks};
  ASSERT_EQ(report.sites().size(), 2);
  EXPECT_EQ(report.sites()[0].stack, often);
  EXPECT_EQ(report.describe(1),
            "1.07 KiB (1100 bytes) in 6 blocks\n\n"
            "  600 B in 5 blocks, on no stream, in \"5\" and \"4\" and \"3\" and 2 more\n" +
                often.describe() + "\n  and 500 B in 1 block from 1 smaller site");
}

TEST(leak_report, groups_by_label_without_stacks_and_keeps_each_on_its_line) {
  leak_report const report{{block_in("a\nb", 1), block_in("größe", 5), block_in("a\nb", 2)}};
  EXPECT_THAT(report.describe(), HasSubstr("  5 B in 1 block, on no stream, in \"größe\"\n\n"
                                           "  3 B in 2 blocks, on no stream, in \"a\\nb\"\n"));
}

call_stack capture_at_depth(int depth) {
  return depth == 0 ? call_stack::capture() : capture_at_depth(depth - 1);
}

TEST(call_stack, is_stored_once_and_keeps_the_innermost_frames) {
  std::vector<call_stack> stacks(8);
  on_eight_threads([&](std::size_t thread) { stacks[thread] = capture_at_depth(200); });
  EXPECT_THAT(stacks, ::testing::Each(stacks[0]));
  EXPECT_NE(capture_at_depth(1), capture_at_depth(2));
  EXPECT_THAT(stacks[0].frames().at(0).function, HasSubstr("capture_at_depth"));
  EXPECT_LE(stacks[0].frames().size(), max_call_stack_depth);
}

TEST(call_stack, leaves_exceptions_to_the_compilers_own_unwinder) {
  Dl_info ours;
  Dl_info unwinder;
  dladdr(reinterpret_cast<void*>(&call_stack::capture), &ours);
  void* const library = dlopen(ours.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  ASSERT_NE(library, nullptr);
  dladdr(dlsym(library, "_Unwind_Resume"), &unwinder);
  EXPECT_THAT(unwinder.dli_fname, HasSubstr("libgcc_s"));
}

}  // namespace
}  // namespace millpond::test

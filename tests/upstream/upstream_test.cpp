#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/driver/prefetch.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/upstream/async_resource.hpp>
#include <millpond/upstream/callback_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>
#include <millpond/upstream/managed_resource.hpp>
#include <millpond/upstream/system_resource.hpp>

#include <absl/cleanup/cleanup.h>
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <unistd.h>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;
using testing::HasSubstr;
using testing::ThrowsMessage;

class each_upstream : public testing::TestWithParam<char const*> {
 protected:
  stream work{stream_flags::non_blocking};
  stream other{stream_flags::non_blocking};
};

INSTANTIATE_TEST_SUITE_P(upstream, each_upstream,
                         testing::Values("cuda", "virtual", "async", "managed", "pinned"),
                         [](auto const& named) { return named.param; });

TEST_P(each_upstream, counts_its_memory) {
  any_resource const upstream = make_resource(GetParam());
  void* const first = upstream.allocate(work, 3_MiB);
  upstream.deallocate(work, upstream.allocate(work, 100), 100);
  EXPECT_EQ(upstream.usage().live, 3_MiB);
  EXPECT_GE(upstream.usage().reserved, 3_MiB);
  upstream.deallocate(work, first, 3_MiB);
  upstream.trim();
  EXPECT_EQ(upstream.usage().reserved, 0);
  EXPECT_EQ(upstream.usage().peak_live, 3_MiB + 100);
  EXPECT_GE(upstream.usage().peak_reserved, 3_MiB + 100);
}

TEST_P(each_upstream, a_free_on_a_blocking_stream_comes_after_the_legacy_stream) {
  any_resource const upstream = make_resource(GetParam());
  stream const blocking;
  void* const block = upstream.allocate_sync(64_MiB);
  write(stream_ref::legacy(), block, 64_MiB, 1);
  check(stream_ref::legacy(), block, 64_MiB, 1);
  upstream.deallocate(blocking, block, 64_MiB);
  EXPECT_THAT(take_faults(), testing::IsEmpty());
}

TEST_P(each_upstream, holds_a_graphs_block_until_the_graph_goes) {
  any_resource const upstream = make_resource(GetParam());
  begin_capture(work);
  void* const block = upstream.allocate(work, 3_MiB);
  write(work, block, 3_MiB, 1);
  upstream.deallocate(work, block, 3_MiB);
  graph captured = end_capture(work);
  upstream.trim();
  EXPECT_GE(upstream.usage().reserved, 3_MiB);
  launch(captured, work);
  captured.reset();
  finish_all_work();
  upstream.trim();
  EXPECT_EQ(upstream.usage().reserved, 0);
}

TEST_P(each_upstream, keeps_a_block_freed_in_a_capture_behind_its_earlier_work) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  any_resource const upstream = make_resource(GetParam());
  for (bool const is_invalidated : {false, true}) {
    void* const block = upstream.allocate(work, 3_MiB);
    write(work, block, 3_MiB, 1);
    begin_capture(work);
    if (is_invalidated) {
      EXPECT_THROW(work.synchronize(), cuda_error);
    }
    upstream.deallocate(work, block, 3_MiB);
    try {
      std::ignore = end_capture(work);
    } catch (cuda_error const&) {
      EXPECT_TRUE(is_invalidated);
    }
    upstream.trim();
    EXPECT_EQ(upstream.usage().reserved, 0);
  }
}

TEST_P(each_upstream, loses_nothing_when_any_driver_call_fails) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  any_resource const upstream = make_resource(GetParam());
  auto const use_a_block = [&] {
    void* const block = upstream.allocate(work, 3_MiB, 1_KiB);
    absl::Cleanup const free = [&] { upstream.deallocate(work, block, 3_MiB, 1_KiB); };
    write(work, block, 3_MiB, 1);
    upstream.record_use(block, other);
    order_after(other, work);
    check(other, block, 3_MiB, 1);
  };
  use_a_block();
  upstream.trim();
  simulated::live_objects before = simulated::count_live_objects();

  for (std::size_t nth = 1;; ++nth) {
    simulated::plan_failure({.nth = nth, .skip_releases = true});
    bool has_thrown = false;
    try {
      use_a_block();
    } catch (cuda_error const&) {
      has_thrown = true;
    }
    std::optional<std::string> const failed = simulated::end_failure();
    if (!failed) break;
    SCOPED_TRACE(*failed);
    EXPECT_LE(take_reports().size(), has_thrown ? 0 : 1);
    use_a_block();
    upstream.trim();
    before.events = simulated::count_live_objects().events;  // spare ones are kept
    EXPECT_EQ(simulated::count_live_objects(), before);
    EXPECT_EQ(upstream.usage().reserved, 0);
  }
}

TEST_P(each_upstream, tries_a_failed_release_again) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  any_resource const upstream = make_resource(GetParam());
  void* const block = upstream.allocate_sync(3_MiB);
  simulated::plan_failure({.persists = true});
  upstream.deallocate_sync(block, 3_MiB);
  simulated::end_failure();
  EXPECT_EQ(take_reports().size(), 1);
  EXPECT_GE(upstream.usage().reserved, 3_MiB);
  upstream.trim();
  EXPECT_EQ(upstream.usage().reserved, 0);
}

TEST(upstream, a_shortage_gives_the_figures_and_poisons_nothing) {
  for (char const* const name : {"cuda", "virtual", "async"}) {
    any_resource const upstream = make_resource(name);
    void* const kept = upstream.allocate_sync(2_MiB);
    std::size_t const total = available_device_memory().total;
    try {
      std::ignore = upstream.allocate_sync(total + 1);
      ADD_FAILURE() << name;
    } catch (out_of_memory const& error) {
      EXPECT_EQ(error.facts().stack, name);
      EXPECT_EQ(error.facts().requested, total + 1);
      EXPECT_EQ(error.facts().live, 2_MiB);
      EXPECT_GE(error.facts().reserved, 2_MiB);
      EXPECT_GT(error.facts().device_free, 0);
    }
    write(stream_ref::legacy(), kept, 2_MiB, 1);  // fails on the runtime's last error
    upstream.deallocate(stream_ref::legacy(), kept, 2_MiB);
  }
}

TEST(upstream, those_of_one_kind_and_device_free_each_other_s_blocks) {
  for (char const* const name : {"cuda", "virtual", "managed", "pinned"}) {
    any_resource const first = make_resource(name);
    any_resource const second = make_resource(name);
    EXPECT_EQ(first, second);
    EXPECT_NE(first, make_resource("async"));
    if (device_count() > 1) {
      EXPECT_NE(first, make_resource(name, 1));
    }
    void* const orphan = make_resource(name).allocate_sync(200);
    void* const block = first.allocate_sync(100);
    EXPECT_EQ(second.usage().live, 0);
    write(stream_ref::legacy(), orphan, 200, 1);
    second.record_use(orphan, stream_ref::legacy());
    second.deallocate_sync(block, 100);
    first.deallocate(stream_ref::legacy(), orphan, 200);
    EXPECT_EQ(first.usage().reserved + second.usage().reserved, 0);
    EXPECT_TRUE(take_reports().empty());
    second.deallocate_sync(block, 100);
    EXPECT_EQ(take_reports().size(), 1);
  }
  EXPECT_NE(cuda_resource{}, managed_resource{});
}

TEST(upstream, a_block_that_outlives_a_driver_pool_is_reported_and_stays_usable) {
  void* const orphan = async_resource{}.allocate_sync(100);
  std::vector<kept_report> const reports = take_reports();
  ASSERT_EQ(reports.size(), 1);
  EXPECT_EQ(reports[0].kind, report_kind::leak);
  write(stream_ref::legacy(), orphan, 100, 1);
  check(stream_ref::legacy(), orphan, 100, 1);
}

TEST(async_resource, never_waits_on_the_host_while_there_is_room) {
  async_resource const pool{{.initial_size = 64_MiB}};
  stream const work{stream_flags::non_blocking};
  stream const reader{stream_flags::non_blocking};
  stall const held{reader};
  void* const block = pool.allocate(work, 1_MiB);
  pool.record_use(block, reader);
  pool.deallocate(work, block, 1_MiB);
  EXPECT_FALSE(held.was_forced());
  EXPECT_FALSE(can_finish(work));
}

TEST(async_resource, waits_trims_and_tries_again_when_the_driver_finds_no_room) {
  MILLPOND_SKIP_UNLESS_SIMULATED();  // it takes most of the device
  async_resource const pool;
  std::size_t const most = available_device_memory().free / 10 * 6;
  raw_stream slow = make_raw_stream();
  void* const first = pool.allocate(slow.get(), most);
  write(slow.get(), first, 1_GiB, 1);
  pool.deallocate(slow.get(), first, most);
  slow.reset();
  stream const work{stream_flags::non_blocking};
  pool.deallocate(work, pool.allocate(work, most + 1_GiB), most + 1_GiB);
}

TEST(async_resource, passes_its_options_to_the_driver) {
  MILLPOND_SKIP_UNLESS_GPU();
  async_resource const keeping{
      {.initial_size = 256_MiB, .export_as = export_handle::file_descriptor}};
  async_resource const releasing{{.initial_size = 256_MiB, .release_threshold = 0}};
  finish_all_work();
  EXPECT_GE(keeping.usage().reserved, 256_MiB);
  EXPECT_EQ(releasing.usage().reserved, 0);
  int file = -1;
  EXPECT_EQ(cudaMemPoolExportToShareableHandle(&file, keeping.pool_handle(),
                                               cudaMemHandleTypePosixFileDescriptor, 0),
            cudaSuccess);
  close(file);
}

TEST(async_resource, borrows_a_pool_and_leaves_it_alive) {
  async_resource const owner;
  {
    async_resource const view{owner.pool_handle()};
    void* const block = view.allocate_sync(1_MiB);
    EXPECT_GE(owner.usage().reserved, 1_MiB);
    view.deallocate_sync(block, 1_MiB);
  }
  owner.deallocate_sync(owner.allocate_sync(1_MiB), 1_MiB);
  EXPECT_THROW(async_resource{cudaMemPool_t{}}, std::invalid_argument);
}

TEST(async_resource, describes_its_options) {
  char const* const text = "async(initial=2MiB, release_threshold=10%, export=fd)";
  EXPECT_EQ(make_resource(text).describe(), text);
}

TEST(system_resource, says_when_the_device_cannot_reach_it) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  simulated::set_reaches_pageable(false);
  EXPECT_THAT([] { system_resource{}; }, ThrowsMessage<cuda_error>(HasSubstr("cannot reach")));
  simulated::set_reaches_pageable(true);
}

TEST(system_resource, sends_to_the_host_only_what_would_eat_the_headroom) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  system_resource const memory{{.headroom = available_device_memory().free - 1_MiB}};
  for (auto const& [bytes, parts] : {std::pair{1_MiB, 1}, std::pair{1_MiB + 1, 2}}) {
    std::size_t const before = simulated::call_count("advise");
    memory.deallocate_sync(memory.allocate_sync(bytes), bytes);
    EXPECT_EQ(simulated::call_count("advise") - before, parts);
  }
}

TEST(callback_resource, turns_null_and_bad_alloc_into_out_of_memory) {
  callback_resource const full{
      [](stream_ref /*stream*/, std::size_t bytes, std::size_t /*alignment*/) -> void* {
        if (bytes > 1) throw std::bad_alloc{};
        return nullptr;
      },
      [](auto... /*block*/) { throw std::runtime_error{"no way back"}; }};
  EXPECT_THROW(std::ignore = full.allocate_sync(1), out_of_memory);
  EXPECT_THROW(std::ignore = full.allocate_sync(2), out_of_memory);
  int block = 0;
  full.deallocate_sync(&block, 1);
  EXPECT_THAT(take_reports().at(0).message, HasSubstr("no way back"));
  EXPECT_THROW((callback_resource{nullptr, nullptr}), std::invalid_argument);
}

TEST(prefetch, passes_over_a_device_without_concurrent_managed_access) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  managed_resource const managed;
  void* const block = managed.allocate_sync(1_MiB);
  std::size_t const before = simulated::call_count("prefetch");
  simulated::set_migrates(1, false);
  EXPECT_NO_THROW(prefetch(block, 1_MiB, 1, stream_ref::legacy()));
  EXPECT_NO_THROW(prefetch(block, 1_MiB, 0, stream{{.device = 1}}));
  simulated::set_migrates(1, true);
  EXPECT_EQ(simulated::call_count("prefetch"), before);
  managed.deallocate_sync(block, 1_MiB);
}

TEST(upstream, a_mapping_that_finds_no_room_is_a_shortage) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  for (char const* const text : {"virtual", "pool | virtual"}) {
    for (char const* const call : {"map", "grant_access"}) {
      any_resource const stack = make_resource(text);
      simulated::plan_failure({.call = call, .as_full = true, .persists = true});
      EXPECT_THAT([&] { std::ignore = stack.allocate_sync(1_MiB); },
                  ThrowsMessage<out_of_memory>(HasSubstr(text)));
      simulated::end_failure();
      stack.deallocate_sync(stack.allocate_sync(1_MiB), 1_MiB);
    }
  }
}

TEST(prefetch, moves_managed_memory_and_ignores_the_rest) {
  managed_resource const managed;
  cuda_resource const plain;
  stream const work{stream_flags::non_blocking};
  void* const moving = managed.allocate(work, 4_MiB);
  void* const fixed = plain.allocate(work, 4_MiB);
  std::size_t const before = device_is_simulated() ? simulated::call_count("prefetch") : 0;
  for (void* const block : {moving, fixed}) {
    advise(block, 4_MiB, memory_advice::preferred_location, 0);
    prefetch(block, 4_MiB, 0, work);
  }
  begin_capture(work);
  advise(moving, 4_MiB, memory_advice::accessed_by, host_location);
  prefetch(moving, 4_MiB, host_location, work);
  EXPECT_NO_THROW(std::ignore = end_capture(work));
  work.synchronize();

  if (device_is_simulated()) {
    EXPECT_EQ(simulated::call_count("prefetch"), before + 1);
  } else {
    for (auto const asked :
         {cudaMemRangeAttributeLastPrefetchLocation, cudaMemRangeAttributePreferredLocation}) {
      int location = -2;
      cudaMemRangeGetAttribute(&location, sizeof location, asked, moving, 4_MiB);
      EXPECT_EQ(location, 0);
    }
  }
  EXPECT_THROW(prefetch(moving, 1, device_count(), work), std::invalid_argument);
  managed.deallocate(work, moving, 4_MiB);
  plain.deallocate(work, fixed, 4_MiB);
}

}  // namespace
}  // namespace millpond::test

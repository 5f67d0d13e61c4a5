#include "ordering/captures.hpp"
#include "ordering/identity.hpp"
#include "ordering/stream_state.hpp"
#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/ordering/stream_pool.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <optional>
#include <set>
#include <thread>

namespace millpond::test {

/// In per_thread_mode_test.cpp, which is compiled for per-thread default streams.
stream_ref null_stream_in_per_thread_mode();

namespace {

TEST(stream_ref, a_null_handle_follows_the_flags_of_the_file_that_passes_it) {
  EXPECT_EQ(stream_ref{cudaStream_t{}}.get(), cudaStreamLegacy);
  EXPECT_EQ(null_stream_in_per_thread_mode().get(), cudaStreamPerThread);
}

TEST(stream, blocks_on_the_legacy_stream_unless_told_not_to) {
  stream const blocking;
  stream const independent{stream_flags::non_blocking};
  cuda_resource const memory;
  auto* const bytes = static_cast<char*>(memory.allocate_sync(2));
  {
    stall const slow{stream_ref::legacy()};
    write(blocking, bytes, 1, 1);
    write(independent, bytes + 1, 1, 1);
    EXPECT_FALSE(can_finish(blocking));
    EXPECT_TRUE(can_finish(independent));
  }
  finish_all_work();
  memory.deallocate_sync(bytes, 2);
}

TEST(stream, has_the_priority_that_it_was_given) {
  MILLPOND_SKIP_UNLESS_GPU();
  stream const urgent{{.priority = -1}};
  int priority = 0;
  ASSERT_EQ(cudaStreamGetPriority(urgent, &priority), cudaSuccess);
  EXPECT_EQ(priority, -1);
}

TEST(stream, lasts_until_its_last_share) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  auto const streams = [] { return detail::simulated::count_live_objects().streams; };
  std::size_t const before = streams();
  std::optional<detail::stream_share> share{stream{}};
  EXPECT_EQ(streams(), before + 1);
  share.reset();
  EXPECT_EQ(streams(), before);
}

TEST(stream, is_the_same_stream_by_its_bare_handle) {
  detail::stream_identifier const identify{0};
  stream const owned;
  EXPECT_EQ(identify(owned), identify(owned.get()));
  EXPECT_NE(identify(owned), identify(stream{}));
  EXPECT_THROW(static_cast<void>(stream::vouch_for(nullptr)), std::invalid_argument);
}

TEST(stream_pool, hands_out_its_streams_in_turn) {
  stream_pool const pool{3};
  std::set<cudaStream_t> seen;
  for (int turn = 0; turn < 7; ++turn) seen.insert(pool.get_stream());
  EXPECT_EQ(seen.size(), 3U);
  EXPECT_EQ(pool.get_stream(1), pool.get_stream(4));
  EXPECT_THROW(stream_pool{0}, std::invalid_argument);
}

TEST(stream_state, gives_no_fence_on_a_capturing_stream_and_leaves_the_capture_whole) {
  stream const owned{stream_flags::non_blocking};
  detail::stream_state& state = detail::stream_state::of(*owned.ref().known());
  begin_capture(owned);
  EXPECT_FALSE(state.try_fence());
  EXPECT_NE(end_capture(owned), nullptr);
  EXPECT_TRUE(state.try_fence());
}

TEST(captures, one_is_held_from_first_sight_until_its_graph_goes) {
  raw_stream origin = make_raw_stream();
  EXPECT_FALSE(detail::observe_capture({0, origin.get()}));
  begin_capture(origin);
  detail::graph_hold_ptr const hold =
      detail::observe_capture({0, origin.get()}).value_or(detail::capture{}).hold;
  ASSERT_NE(hold, nullptr);
  EXPECT_EQ(detail::observe_capture({0, origin.get()}).value_or(detail::capture{}).hold, hold);
  graph captured = end_capture(origin);
  origin.reset();
  EXPECT_FALSE(hold->is_released());
  captured.reset();
  finish_all_work();
  EXPECT_TRUE(hold->is_released());
}

TEST(captures, a_pool_that_goes_during_one_that_it_never_saw_leaves_it_whole) {
  for (stream_flags const flags : {stream_flags::blocking, stream_flags::non_blocking}) {
    any_resource const upstream = make_resource("cuda");
    std::optional<any_resource> pool = make_resource("pool", upstream);
    raw_stream const busy = make_raw_stream();
    // Enough calls that the last frees are left unfenced.
    for (int call = 0; call < 1000; ++call) pool->deallocate(busy, pool->allocate(busy, 256), 256);

    stream const captured{flags};
    begin_capture(captured);
    pool.reset();
    EXPECT_EQ(upstream.usage().live, 0U);
    EXPECT_NE(end_capture(captured), nullptr);
  }
}

}  // namespace
}  // namespace millpond::test

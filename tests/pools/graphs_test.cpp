#include "ordering/captures.hpp"
#include "support/test_device.hpp"
#include "support/validate_pools.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/graph_group.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>
#include <millpond/upstream/cuda_resource.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <thread>

namespace millpond::test {
namespace {

constexpr std::size_t half = 4_MiB;

class pool_in_graphs : public ::testing::Test {
 protected:
  void TearDown() override { validate_pools(pool_); }

  /// Returns the address that the temporary had.
  void* use_temporary(stream_ref on, std::uint8_t value, std::size_t bytes = half) const {
    void* const block = pool_.allocate(on, bytes);
    write(on, block, bytes, value);
    check(on, block, bytes, value);
    pool_.deallocate(on, block, bytes);
    return block;
  }

  [[nodiscard]] bool has_room_for(std::size_t bytes) const {
    try {
      pool_.deallocate_sync(pool_.allocate_sync(bytes), bytes);
      return true;
    } catch (out_of_memory const&) {
      return false;
    }
  }

  pool_resource<> pool_{{.max_size = 2 * half}};
  raw_stream origin_ = make_raw_stream();
  stream other_{stream_flags::non_blocking};
};

TEST_F(pool_in_graphs, a_graph_keeps_its_temporaries_until_its_last_launch_ends) {
  begin_capture(origin_);
  EXPECT_EQ(use_temporary(origin_, 1), use_temporary(origin_, 2));
  graph captured = end_capture(origin_);
  EXPECT_TRUE(has_room_for(half));
  EXPECT_FALSE(has_room_for(2 * half));

  stall slow{other_};
  launch(captured, other_);
  captured.reset();
  EXPECT_FALSE(has_room_for(2 * half));
  slow.release();
  finish_all_work();
  EXPECT_TRUE(has_room_for(2 * half));
}

TEST_F(pool_in_graphs, branches_do_not_share) {
  begin_capture(origin_);
  order_after(other_, origin_);
  EXPECT_NE(use_temporary(origin_, 1), use_temporary(other_, 2));
  order_after(origin_, other_);
  launch(end_capture(origin_), origin_);
}

TEST_F(pool_in_graphs, a_branch_that_gets_a_destroyed_ones_handle_is_ordered_after_it) {
  begin_capture(origin_);
  order_after(other_, origin_);
  for (std::uint8_t value = 0; value < 2; ++value) {
    raw_stream const branch = make_raw_stream();
    order_after(branch, other_);
    use_temporary(branch, value);
    order_after(origin_, branch);
  }
  order_after(origin_, other_);
  launch(end_capture(origin_), origin_);
}

TEST_F(pool_in_graphs, a_block_from_before_is_read_again_by_each_launch) {
  void* const input = pool_.allocate(origin_, half);
  write(origin_, input, half, 9);
  begin_capture(origin_);
  check(origin_, input, half, 9);
  pool_.deallocate(origin_, input, half);
  EXPECT_NE(use_temporary(origin_, 1), input);
  graph captured = end_capture(origin_);
  for (int round = 0; round < 3; ++round) launch(captured, origin_);
  EXPECT_FALSE(has_room_for(1));

  captured.reset();
  origin_.reset();
  finish_all_work();
  EXPECT_TRUE(has_room_for(2 * half));
}

TEST_F(pool_in_graphs, an_output_stays_with_its_graph_after_its_free) {
  begin_capture(origin_);
  void* const output = pool_.allocate(origin_, 2 * half);
  write(origin_, output, 2 * half, 1);
  graph captured = end_capture(origin_);
  pool_.deallocate(other_, output, 2 * half);
  EXPECT_THAT([&] { use_temporary(other_, 2); }, ::testing::ThrowsMessage<out_of_memory>(
                                                     ::testing::HasSubstr("graphs hold 8.00 MiB")));
  captured.reset();
  finish_all_work();
  use_temporary(other_, 2);
}

TEST_F(pool_in_graphs, a_capture_waits_on_the_host_for_memory_that_is_pending) {
  stall slow{other_};
  use_temporary(other_, 1, 2 * half);
  begin_capture(origin_);
  use_temporary(origin_, 2, 2 * half);
  graph const captured = end_capture(origin_);
  EXPECT_TRUE(slow.was_forced());
  launch(captured, origin_);
}

TEST_F(pool_in_graphs, a_trim_inside_a_capture_gets_unfenced_memory_back) {
  raw_stream const busy = make_raw_stream();
  for (int free = 0; free < 2000; ++free) pool_.deallocate(busy, pool_.allocate(busy, 256), 256);
  use_temporary(busy, 1);

  begin_capture(origin_);
  use_temporary(origin_, 2, 256);
  pool_.trim();
  graph const captured = end_capture(origin_);
  EXPECT_EQ(pool_.usage().reserved, 2_MiB);
}

TEST_F(pool_in_graphs, a_free_in_an_invalidated_capture_loses_nothing) {
  void* const block = pool_.allocate(origin_, 2 * half);
  write(origin_, block, 2 * half, 1);
  begin_capture(origin_);
  EXPECT_THROW(stream_ref{origin_}.synchronize(), cuda_error);
  EXPECT_THROW(use_temporary(origin_, 2), cuda_error);
  pool_.deallocate(origin_, block, 2 * half);
  EXPECT_THROW(static_cast<void>(end_capture(origin_)), cuda_error);
  use_temporary(other_, 3, 2 * half);
}

TEST_F(pool_in_graphs, a_capture_that_a_free_cannot_follow_ends_with_an_error) {
  EXPECT_TRUE(detail::invalidate_capture(origin_, current_device()));
  EXPECT_THAT(take_reports(), ::testing::IsEmpty());

  begin_capture(origin_);
  EXPECT_TRUE(detail::invalidate_capture(origin_, current_device()));
  EXPECT_THROW(static_cast<void>(end_capture(origin_)), cuda_error);
  EXPECT_EQ(take_reports().size(), 1U);
  use_temporary(origin_, 1);
}

TEST_F(pool_in_graphs, a_group_shares_one_graphs_temporaries_with_the_next) {
  std::vector<graph> graphs;
  for (std::uint8_t value = 0; value < 3; ++value) {
    begin_capture(origin_);
    graph_group{"steps"}.add(origin_);
    use_temporary(origin_, value, 2 * half);
    EXPECT_THROW(graph_group{"another"}.add(origin_), std::logic_error);
    graphs.push_back(end_capture(origin_));
  }
  for (graph const& each : graphs) launch(each, other_);
  graphs.erase(graphs.begin() + 1, graphs.end());
  finish_all_work();
  EXPECT_FALSE(has_room_for(1));
  graphs.clear();
  finish_all_work();
  EXPECT_TRUE(has_room_for(2 * half));
  EXPECT_THROW(graph_group{"steps"}.add(origin_), std::invalid_argument);
}

TEST_F(pool_in_graphs, a_graph_keeps_its_pool_alive) {
  cuda_resource const upstream;
  pool_ = pool_resource{upstream};
  begin_capture(origin_);
  use_temporary(origin_, 1);
  graph captured = end_capture(origin_);
  pool_ = pool_resource{};
  launch(captured, other_);
  finish_all_work();
  EXPECT_GE(upstream.usage().live, half);

  captured.reset();
  finish_all_work();
  // Another thread frees it; the test's time limit catches one that never does.
  while (upstream.usage().live != 0) std::this_thread::yield();
}

}  // namespace
}  // namespace millpond::test

#include "ordering/deferred_frees.hpp"

#include "support/simulated_controls.hpp"
#include "support/test_device.hpp"

#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <thread>
#include <vector>

namespace millpond::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class deferred_frees : public testing::Test {
 protected:
  void free(detail::address block, stream_ref on) {
    auto ticket = frees_.ticket_for(block);
    ticket.mapped().memory = block;
    ticket.mapped().bytes = 1;
    ticket.mapped().behind.add_free(on, 0);
    frees_.defer(std::move(ticket));
  }

  std::vector<detail::address> collect() {
    frees_.poll();
    std::vector<detail::address> safe;
    while (auto ticket = frees_.collect()) safe.push_back(ticket.mapped().memory);
    return safe;
  }

  detail::deferred_frees<detail::address> frees_;
  stream first_{stream_flags::non_blocking};
  stream second_{stream_flags::non_blocking};
};

TEST_F(deferred_frees, a_block_waits_for_the_stream_of_its_free_and_those_of_its_uses) {
  frees_.dependencies_of(1).add_use(second_, 0);
  stall slow{second_};
  free(1, first_);
  free(2, first_);
  first_.synchronize();
  EXPECT_THAT(collect(), ElementsAre(2));
  EXPECT_FALSE(frees_.collect_own(first_.ref().known()->id));
  slow.release();
  frees_.pending_work(false).wait();
  EXPECT_THAT(collect(), ElementsAre(1));
}

TEST_F(deferred_frees, the_stream_that_freed_a_block_may_have_it_at_once_and_others_by_waiting) {
  stall const slow{first_};
  free(1, first_);
  free(2, first_);
  EXPECT_FALSE(frees_.collect_own(second_.ref().known()->id));
  EXPECT_EQ(frees_.collect_own(first_.ref().known()->id).mapped().memory, 1U);
  EXPECT_TRUE(frees_.inherit({0, second_}, [](detail::address) { return false; }));
  EXPECT_FALSE(can_finish(second_));
}

TEST_F(deferred_frees, only_a_later_wait_for_the_device_covers_an_unfenced_block) {
  free(1, detail::all_streams(0));
  finish_all_work();
  EXPECT_THAT(collect(), IsEmpty());
  detail::wait_for_device(0);  // any resource's serves
  free(2, detail::all_streams(0));
  EXPECT_THAT(collect(), ElementsAre(1));
  EXPECT_EQ(frees_.unfenced_bytes(), 1U);
}

TEST_F(deferred_frees, a_poll_asks_once_about_a_stream_however_many_blocks_are_behind_it) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  stall const slow{first_};
  for (detail::address block = 1; block <= 100; ++block) free(block, first_);
  std::size_t const before = detail::simulated::call_count();
  EXPECT_THAT(collect(), IsEmpty());
  EXPECT_EQ(detail::simulated::call_count(), before + 1);
}

TEST_F(deferred_frees, the_legacy_stream_is_not_fenced_while_another_thread_has_a_blocking_stream) {
  std::latch has_stream{1};
  std::latch may_end{1};
  std::jthread const other{[&] {
    stream const blocking;
    has_stream.count_down();
    may_end.wait();
  }};
  has_stream.wait();
  free(1, stream_ref::legacy());
  may_end.count_down();
  EXPECT_EQ(frees_.unfenced_bytes(), 1U);
}

}  // namespace
}  // namespace millpond::test

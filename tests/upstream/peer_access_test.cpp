#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/driver/peer_access.hpp>
#include <millpond/ordering/stream.hpp>

#include <gmock/gmock.h>

#include <vector>

namespace millpond::test {
namespace {

TEST(scoped_device, restores_the_device_before) {
  int const last = device_count() - 1;
  {
    scoped_device const scope{last};
    EXPECT_EQ(current_device(), last);
  }
  EXPECT_EQ(current_device(), 0);
  EXPECT_THROW(scoped_device{last + 1}, std::invalid_argument);
}

TEST(peer_access, to_oneself_is_given_and_to_no_device_is_refused) {
  EXPECT_TRUE(can_access_peer(0, 0));
  EXPECT_NO_THROW(enable_peer_access(0, 0));
  EXPECT_THROW(enable_peer_access(0, device_count()), std::invalid_argument);
}

TEST(peer_access, to_pages_can_be_opened_to_every_peer_ahead) {
  if (device_count() < 2 || !can_access_peer(0, 1)) GTEST_SKIP() << "needs two linked devices";
  stream const peer{{.device = 0}};
  scoped_device const owner{1};
  any_resource const pool = make_resource("pool");
  detail::open_pages_to_peers(1);
  void* const block = pool.allocate_sync(1_MiB);
  write(peer, block, 1_MiB, 2);
  check(peer, block, 1_MiB, 2);
  EXPECT_THAT(take_faults(), testing::IsEmpty());
  pool.deallocate_sync(block, 1_MiB);
}

TEST(peer_access, covers_memory_from_before_and_after) {
  if (device_count() < 2 || !can_access_peer(1, 0)) GTEST_SKIP() << "needs two linked devices";
  constexpr std::size_t bytes = 40_MiB;
  stream const peer{{.device = 1}};
  std::vector<std::pair<any_resource, void*>> blocks;
  for (char const* const text : {"pool | virtual", "pool | cuda", "virtual", "cuda", "async"}) {
    any_resource const stack = make_resource(text);
    void* const gone = stack.allocate_sync(bytes);
    void* const block = blocks.emplace_back(stack, stack.allocate_sync(bytes)).second;
    stack.deallocate_sync(gone, bytes);
    stack.trim();
    if (device_is_simulated()) {
      write(peer, block, bytes, 1);
      EXPECT_THAT(take_faults(), testing::ElementsAre(testing::HasSubstr("for device 1"))) << text;
    }
  }

  enable_peer_access(1, 0);
  enable_peer_access(1, 0);
  for (auto const& [old_stack, early] : blocks) {
    SCOPED_TRACE(old_stack.describe());
    for (any_resource const& stack : {old_stack, make_resource(old_stack.describe())}) {
      void* const late = stack.allocate_sync(4 * bytes);
      write(peer, early, bytes, 2);
      write(peer, late, 4 * bytes, 3);
      peer.synchronize();
      check(stream_ref::legacy(), early, bytes, 2);
      check(stream_ref::legacy(), late, 4 * bytes, 3);
      EXPECT_THAT(take_faults(), testing::IsEmpty());
      stack.deallocate_sync(late, 4 * bytes);
    }
    old_stack.deallocate_sync(early, bytes);
  }
}

}  // namespace
}  // namespace millpond::test

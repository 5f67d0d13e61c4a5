#include "driver/transfers.hpp"
#include "support/test_device.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_array.hpp>
#include <millpond/containers/device_uvector.hpp>
#include <millpond/driver/peer_access.hpp>

#include <gmock/gmock.h>

#include <vector>

namespace millpond::test {
namespace {

/// Device 0 has no access to device 1 in this program, so those copies need the peer call.
class peer_copy : public ::testing::Test {
 protected:
  void SetUp() override {
    if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  }

  std::vector<int> values{1, 2, 3, 4, 5, 6};
  stream here{{.device = 0}};
};

TEST_F(peer_copy, needs_no_peer_access_on_any_stack) {
  stream const there{{.device = 1}};
  for (char const* const text : {"pool", "pool | cuda", "virtual", "async"}) {
    device_uvector<int> original{values.size(), there, make_resource(text, 1)};
    original.copy_from_host(values);
    EXPECT_EQ((device_uvector<int>{original, here, make_resource(text, 0)}.to_host()), values)
        << text;
  }
}

TEST_F(peer_copy, of_pitched_rows_needs_none_either) {
  stream const there{{.device = 1}};
  device_array_2d<int> original{{2, 3}, there, make_resource("pool", 1)};
  original.copy_from(values);
  device_array_2d<int> const copy{original.view(), here, make_resource("pool", 0)};
  EXPECT_EQ(copy.to_host(), values);
}

TEST_F(peer_copy, is_captured_where_there_is_access) {
  if (!can_access_peer(1, 0)) GTEST_SKIP() << "needs two linked devices";
  enable_peer_access(1, 0);
  stream const there{{.flags = stream_flags::non_blocking, .device = 1}};
  device_uvector<int> original{values.size(), here, make_resource("pool", 0)};
  original.copy_from_host(values);
  here.synchronize();
  device_uvector<int> copy{values.size(), there, make_resource("pool", 1)};
  begin_capture(there);
  detail::active<detail::transfers>().copy({1, there.get()}, copy.data(), original.data(),
                                           copy.size_bytes());
  launch(end_capture(there), there);
  EXPECT_EQ(copy.to_host(), values);
}

}  // namespace
}  // namespace millpond::test

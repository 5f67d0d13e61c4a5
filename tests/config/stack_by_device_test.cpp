#include "config/description.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>

#include <cstdlib>
#include <string_view>
#include <vector>

namespace millpond {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<std::string_view> stacks_of_four_devices(std::string_view text) {
  std::vector<std::string_view> stacks;
  for (int const device : {0, 1, 2, 3}) {
    stacks.push_back(detail::description_for_device(text, device, 4, "SETTING"));
  }
  return stacks;
}

TEST(stack_by_device, takes_numbers_lists_ranges_and_a_stack_for_the_rest) {
  EXPECT_THAT(stacks_of_four_devices(""), ElementsAre("pool", "pool", "pool", "pool"));
  EXPECT_THAT(stacks_of_four_devices("2:cuda"), ElementsAre("pool", "pool", "cuda", "pool"));
  EXPECT_THAT(stacks_of_four_devices("\uFEFFasync ;\r\n 3 , 0 - 1 : pool | cuda ;\n"),
              ElementsAre("pool | cuda", "pool | cuda", "async", "pool | cuda"));
  EXPECT_THAT(stacks_of_four_devices("1: logging(a;0:b.csv) | cuda; cuda"),
              ElementsAre("cuda", "logging(a;0:b.csv) | cuda", "cuda", "cuda"));
}

TEST(stack_by_device, names_a_mistake_in_any_devices_part) {
  for (auto const& mistake : std::vector<std::pair<char const*, char const*>>{
           {"0: pool; 3: pol", "SETTING at column 13: \"pol\" is no layer"},
           {"4: pool", "column 1: there is no such device: this process sees 4"},
           {"99999999999999999999999: pool", "there is no such device"},
           {"0-2: pool; 1: cuda", "column 12: device 1 is named twice"},
           {"1,1: pool", "device 1 is named twice"},
           {"2-1: pool", "from low to high"},
           {"0, : pool", "expected the number of a device"},
           {"0=pool", "expected \":\""},
           {"0:", "it ends before a layer"},
           {"0: pool, 1: cuda", "expected \"|\", \";\" or the end"},
           {"pool; cuda", "only one stack may name no device"}}) {
    EXPECT_THAT([&] { return stacks_of_four_devices(mistake.first); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(mistake.second)));
  }
}

TEST(stack_by_device, comes_from_the_environment) {
  if (device_count() < 2) GTEST_SKIP() << "needs two devices";
  setenv("MILLPOND_RESOURCE", "1: cuda; limiting(1GiB) | async", 1);
  for (int const device : {0, 1}) reset_per_device_resource(device);
  EXPECT_EQ(per_device_resource(0).describe(), "limiting(1GiB) | async");
  EXPECT_EQ(per_device_resource(1).describe(), "cuda");
  EXPECT_EQ(per_device_resource(1).device(), 1);
  unsetenv("MILLPOND_RESOURCE");
  for (int const device : {0, 1}) reset_per_device_resource(device);
}

}  // namespace
}  // namespace millpond

#include "conformance/conformance.hpp"

namespace millpond::test {

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(conformance);

TEST_P(conformance, zero_bytes_are_null) {
  any_resource const tested{GetParam().make()};
  EXPECT_EQ(tested.allocate_sync(0), nullptr);
}

}  // namespace millpond::test

#include "containers/container_fixture.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/containers/device_uvector.hpp>
#include <millpond/core/alignment.hpp>
#include <millpond/core/upstream_of.hpp>
#include <millpond/driver/free_memory.hpp>
#include <millpond/driver/prefetch.hpp>

namespace millpond::test {
namespace {

using helpers = container_fixture;

static_assert(is_supported_alignment(1) && is_supported_alignment(max_alignment));
static_assert(!is_supported_alignment(0) && !is_supported_alignment(3) &&
              !is_supported_alignment(2 * max_alignment));

TEST_F(helpers, tell_whether_a_pointer_is_aligned) {
  device_uvector<int> const values{2, first, spy};
  EXPECT_TRUE(is_pointer_aligned(values.data()));
  EXPECT_FALSE(is_pointer_aligned(values.data() + 1));
  EXPECT_TRUE(is_pointer_aligned(values.data() + 1, 4));
}

TEST_F(helpers, give_a_share_of_the_free_memory) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  device_buffer const used{64_MiB, first, spy};
  EXPECT_EQ(percent_of_free_device_memory(50), available_device_memory().free / 2);
  EXPECT_THROW((void)percent_of_free_device_memory(101), std::invalid_argument);
}

TEST_F(helpers, give_the_upstream_of_a_stack) {
  auto const below = upstream_of(make_resource("statistics | cuda"));
  EXPECT_EQ(below.value().describe(), "cuda");
  EXPECT_FALSE(upstream_of(*below));
}

TEST_F(helpers, reset_the_resource_of_a_device) {
  std::string const at_first = current_device_resource().describe();
  scoped_resource const installed{spy};
  EXPECT_TRUE(reset_current_device_resource() == resource_ref{spy});
  EXPECT_EQ(current_device_resource().describe(), at_first);
}

TEST_F(helpers, prefetch_a_container) {
  MILLPOND_SKIP_UNLESS_SIMULATED();
  device_uvector<int> const values{100, first, make_resource("managed")};
  std::size_t const before = detail::simulated::call_count("prefetch");
  prefetch(values, 0, first);
  EXPECT_EQ(detail::simulated::call_count("prefetch"), before + 1);
}

}  // namespace
}  // namespace millpond::test

#include "conformance/conformance.hpp"
#include "conformance/random_stack.hpp"

#include <absl/strings/numbers.h>

#include <cstdlib>
#include <vector>

namespace millpond::test {
namespace {

/// `MILLPOND_RANDOM_STACKS` asks for more than the few that CI has time for.
std::vector<subject> random_stacks() {
  char const* const asked = std::getenv("MILLPOND_RANDOM_STACKS");
  unsigned count = 0;
  if (asked == nullptr || !absl::SimpleAtoi(asked, &count)) count = 24;
  char const* const device = std::getenv("MILLPOND_DEVICE");
  if (asked == nullptr && (device == nullptr || std::string_view{device} == "gpu")) count = 0;
  std::vector<subject> stacks;
  stacks.reserve(count);
  for (unsigned seed = 0; seed < count; ++seed) stacks.emplace_back(random_stack(seed, true));
  return stacks;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(random_stack, conformance, ::testing::ValuesIn(random_stacks()));

}  // namespace millpond::test

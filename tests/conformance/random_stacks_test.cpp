#include "conformance/conformance.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <cstdlib>
#include <random>
#include <vector>

namespace millpond::test {
namespace {

subject random_stack(unsigned seed) {
  constexpr std::array upstreams{"cuda", "virtual", "managed", "pinned", "async", "host"};
  constexpr std::array layers{"pool",
                              "pool",
                              "pool(max=2GiB)",
                              "fallback(to=(pool | pinned)) | fixed_size(64KiB)",
                              "binning",
                              "binning(min=4KiB, max=16KiB)",
                              "scratch",
                              "statistics",
                              "limiting(4GiB)",
                              "aligned(4KiB)",
                              "prefetch",
                              "thread_safe",
                              "tracking",
                              "guard",
                              "logging(/dev/null)"};
  std::mt19937 random{seed};
  std::string text = upstreams[random() % upstreams.size()];
  for (auto left = 2 + random() % 3; left != 0; --left) {
    text = absl::StrCat(layers[random() % layers.size()], " | ", text);
  }
  return {text};
}

/// `MILLPOND_RANDOM_STACKS` asks for more than the few that CI has time for.
std::vector<subject> random_stacks() {
  char const* const asked = std::getenv("MILLPOND_RANDOM_STACKS");
  unsigned count = 0;
  if (asked == nullptr || !absl::SimpleAtoi(asked, &count)) count = 24;
  char const* const device = std::getenv("MILLPOND_DEVICE");
  if (asked == nullptr && (device == nullptr || std::string_view{device} == "gpu")) count = 0;
  std::vector<subject> stacks;
  stacks.reserve(count);
  for (unsigned seed = 0; seed < count; ++seed) stacks.push_back(random_stack(seed));
  return stacks;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(random_stack, conformance, ::testing::ValuesIn(random_stacks()));

}  // namespace millpond::test

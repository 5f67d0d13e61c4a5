#include "conformance/conformance.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <cstdlib>
#include <random>
#include <vector>

namespace millpond::test {
namespace {

/// How a layer changes what a stack can do.
enum class effect : std::uint8_t { none, pools, bumps };

struct piece {
  char const* text;
  effect does = effect::none;
};

subject random_stack(unsigned seed) {
  std::vector<piece> const upstreams{{"cuda"},   {"virtual"}, {"managed"},
                                     {"pinned"}, {"async"},   {"host"}};
  std::vector<piece> const layers{
      {"pool", effect::pools},
      {"pool", effect::pools},
      {"pool(max=2GiB)", effect::pools},
      {"fallback(to=(pool | pinned)) | fixed_size(64KiB)", effect::pools},
      {"binning"},
      {"binning(min=4KiB, max=16KiB)"},
      {"scratch", effect::bumps},
      {"statistics"},
      {"limiting(4GiB)"},
      {"aligned(4KiB)"},
      {"prefetch"},
      {"thread_safe"},
      {"tracking"},
      {"guard"},
      {"logging(/dev/null)"}};
  std::mt19937 random{seed};
  std::string text = upstreams[random() % upstreams.size()].text;
  conformance_traits traits{.captures = false};
  for (auto left = 2 + random() % 3; left != 0; --left) {
    piece const& added = layers[random() % layers.size()];
    text = absl::StrCat(added.text, " | ", text);
    if (added.does == effect::pools) traits = {};
    if (added.does == effect::bumps) traits.record_use = false;
  }
  return {text, traits};
}

/// `MILLPOND_RANDOM_STACKS` asks for more than the few that CI has time for.
std::vector<subject> random_stacks() {
  char const* const asked = std::getenv("MILLPOND_RANDOM_STACKS");
  unsigned count = 0;
  if (asked == nullptr || !absl::SimpleAtoi(asked, &count)) count = 24;
  char const* const device = std::getenv("MILLPOND_DEVICE");
  if (asked == nullptr && (device == nullptr || std::string_view{device} == "gpu")) count = 2;
  std::vector<subject> stacks;
  for (unsigned seed = 0; seed < count; ++seed) stacks.push_back(random_stack(seed));
  return stacks;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(random_stack, conformance, ::testing::ValuesIn(random_stacks()));

}  // namespace millpond::test

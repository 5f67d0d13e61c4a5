#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>

namespace millpond::test {

/// The description of two to four pools and adaptors over an upstream that the device reaches or,
/// with `host_too`, over any.
[[nodiscard]] inline std::string random_stack(std::uint64_t seed, bool host_too) {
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
  std::string text = upstreams[random() % (upstreams.size() - (host_too ? 0 : 1))];
  for (auto left = 2 + (random() % 3); left != 0; --left) {
    text.insert(0, " | ").insert(0, layers[random() % layers.size()]);
  }
  return text;
}

}  // namespace millpond::test

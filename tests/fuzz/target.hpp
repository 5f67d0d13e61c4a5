#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size);

namespace millpond::test {

/// Aborts unless a promise holds, which makes the input a finding.
inline void require(bool holds, char const* promise, std::string_view evidence = "") {
  if (holds) return;
  std::fprintf(stderr, "It is not true that %s.\n", promise);
  std::fwrite(evidence.data(), 1, evidence.size(), stderr);
  std::abort();
}

}  // namespace millpond::test

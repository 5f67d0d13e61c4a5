#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace millpond::test {

/// The number in an environment variable, or `usual` if it is not set.
[[nodiscard]] inline std::uint64_t setting(char const* name, std::uint64_t usual) {
  char const* const given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoull(given) : usual;
}

}  // namespace millpond::test

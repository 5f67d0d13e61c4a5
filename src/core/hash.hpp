#pragma once

#include <absl/hash/hash.h>

#include <cstddef>
#include <tuple>

namespace millpond::detail {

/// Abseil's hash of some values. Its own function for this is newer than Ubuntu 22.04's copy.
template <class... Values>
[[nodiscard]] std::size_t hash_of(Values const&... values) {
  return absl::Hash<std::tuple<Values const&...>>{}(std::tie(values...));
}

}  // namespace millpond::detail

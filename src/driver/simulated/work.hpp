#pragma once

#include "core/address.hpp"

#include <cstddef>
#include <functional>
#include <vector>

namespace millpond::detail::simulated {

struct touch {
  address begin;
  std::size_t bytes;
  bool writes;
};

/// A copy, a fill or a stand-in for a kernel.
struct work {
  char const* name;
  std::vector<touch> touches;
  /// Runs under the machine's lock, when the host waits for it: for a graph, once per launch.
  std::function<void()> effect;
  /// A copy between devices needs no peer access.
  bool crosses_devices = false;
};

}  // namespace millpond::detail::simulated

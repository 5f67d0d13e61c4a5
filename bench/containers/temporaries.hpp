#pragma once

#include <millpond/core/stream_ref.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace millpond::bench {

/// Queues a Thrust prefix sum, which needs one temporary block.
using scan_function = std::function<void(float* values, std::size_t size, stream_ref stream)>;

/// One source of Thrust's temporaries.
struct scan_policy {
  std::string name;
  scan_function (*make)();
};

[[nodiscard]] std::vector<scan_policy> scan_policies();

}  // namespace millpond::bench

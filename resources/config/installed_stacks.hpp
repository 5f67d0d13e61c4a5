#pragma once

#include <millpond/core/layer.hpp>

#include <vector>

namespace millpond::detail {

/// The stacks in force, leaving out any default that was never made. Starts no device.
[[nodiscard]] std::vector<layer_share> installed_stacks();

}  // namespace millpond::detail

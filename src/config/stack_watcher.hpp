#pragma once

#include <millpond/core/layer.hpp>

#include <vector>

namespace millpond::detail {

/// Returns an adaptor over `stack`, which is being installed for `device`. An adaptor that is to go
/// unnoticed has an empty `name()` and its upstream's `identity()`.
using stack_watcher = layer_share (*)(layer_share stack, int device);

/// Has `watcher` wrap the resource of each device: those in force, and all that are made or set
/// later. A stack whose calls already pass through the watcher is not wrapped again, and wrapped
/// stacks stay so. Null stops it. Starts no device.
void watch_installed_stacks(stack_watcher watcher);

/// The stacks in force, leaving out any default that was never made. Starts no device.
[[nodiscard]] std::vector<layer_share> installed_stacks();

}  // namespace millpond::detail

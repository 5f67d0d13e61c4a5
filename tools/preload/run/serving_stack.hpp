#pragma once

#include "preload/run/contexts.hpp"

#include <millpond/core/layer.hpp>

namespace millpond::run {

/// The device's resource, or nothing where only the driver keeps the meaning of `cuMemAlloc` or is
/// the faster. A note says why, if a user would be surprised. Throws if the stack cannot be made.
[[nodiscard]] detail::layer_share stack_to_serve(context const& current, std::size_t bytes);

}  // namespace millpond::run

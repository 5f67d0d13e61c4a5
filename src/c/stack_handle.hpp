#pragma once

#include <millpond/core/resource_ref.hpp>
#include <millpond/millpond.h>

struct millpond_stack {
  millpond::detail::layer_share share;
};

namespace millpond::detail {

/// Null means the current device's.
[[nodiscard]] any_resource resource_in(millpond_stack const* stack);

}  // namespace millpond::detail

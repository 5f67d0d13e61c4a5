#pragma once

#include <millpond/core/layer.hpp>

namespace millpond::detail {

/// Whether all the memory that a stack hands out is known to outlast a device reset.
[[nodiscard]] bool outlasts_resets(layer const& stack);

}  // namespace millpond::detail

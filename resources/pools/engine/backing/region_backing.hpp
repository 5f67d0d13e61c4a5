#pragma once

#include "pools/engine/backing/backing.hpp"
#include "pools/engine/central_heap.hpp"

#include <millpond/core/layer.hpp>

#include <cstddef>
#include <memory>

namespace millpond::detail {

/// One region for good: `bytes` taken from `upstream` now, or at `memory` if there is no upstream.
[[nodiscard]] std::unique_ptr<backing> make_region_backing(central_heap& heap, layer* upstream,
                                                           void* memory, std::size_t bytes);

}  // namespace millpond::detail

#pragma once

#include "pools/engine/backing/backing.hpp"
#include "pools/engine/central_heap.hpp"

#include <memory>

namespace millpond::detail {

/// Pages of the pool's device, mapped where they are needed and moved when they are idle elsewhere.
[[nodiscard]] std::unique_ptr<backing> make_page_backing(central_heap& heap);

}  // namespace millpond::detail

#pragma once

#include "placement/placement_finder.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/requester.hpp"

#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Where a block can go if pages are mapped there in multiples of `step`. It reserves more
/// addresses if it must.
[[nodiscard]] std::optional<placement> find_page_placement(requester& call, address_space& space,
                                                           demand const& wanted, std::size_t step,
                                                           pressure level) MILLPOND_HEAP_LOCKED;

}  // namespace millpond::detail

#pragma once

#include "placement/placement_finder.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/requester.hpp"

#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Where a block can go if pages are mapped there, beside one of the `search_limit` largest holes.
/// It reserves more addresses if it must. With `keeps_blocks_apart`, the block leaves unused what
/// little is left of another's page.
[[nodiscard]] std::optional<placement> find_page_placement(
    requester& call, address_space& space, demand const& wanted, std::size_t search_limit,
    bool keeps_blocks_apart) MILLPOND_HEAP_LOCKED;

}  // namespace millpond::detail

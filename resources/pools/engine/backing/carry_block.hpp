#pragma once

#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/remap_transaction.hpp"
#include "pools/engine/requester.hpp"

namespace millpond::detail {

/// Completes `remap`, which takes the whole pages of the live block `old` to `to`. The block's ends
/// share their pages with other blocks, so they are copied and then freed.
void carry_block(requester& call, address_space& space, range& old, address to,
                 remap_transaction& remap, fence const& last_use) MILLPOND_HEAP_LOCKED;

}  // namespace millpond::detail

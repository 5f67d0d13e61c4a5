#pragma once

#include "placement/site.hpp"
#include "pools/engine/backing/address_space.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/slow_call.hpp"

#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Where a block can go if pages are mapped there in multiples of `step`. It reserves more
/// addresses if it must.
[[nodiscard]] std::optional<site> find_page_site(slow_call& call, address_space& space,
                                                 demand const& wanted, std::size_t step,
                                                 pressure level);

}  // namespace millpond::detail

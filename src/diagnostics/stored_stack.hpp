#pragma once

#include <cstdint>
#include <vector>

namespace millpond::detail {

/// Never changed or freed once it is in the table.
struct stored_stack {
  stored_stack const* next_in_bucket;
  std::uint64_t hash;
  std::vector<void*> return_addresses;  ///< Innermost first.
};

}  // namespace millpond::detail

#pragma once

#include "driver/driver_pools.hpp"

#include <cstddef>

namespace millpond::detail {

/// The separate grants of which peer access is made, on the terms of `driver`. Each opens memory of
/// `owner` to `peer`, and may be made again.
class peer_grants : non_copyable {
 public:
  virtual ~peer_grants() = default;

  [[nodiscard]] virtual bool is_possible(int owner, int peer) = 0;
  /// All that `driver::allocate` has returned, or will.
  virtual void open_allocations(int owner, int peer) = 0;
  /// A run of whole mappings.
  virtual void open_mappings(int owner, int peer, address begin, std::size_t bytes) = 0;
  virtual void open_pool(int owner, int peer, driver_pool pool) = 0;
};

}  // namespace millpond::detail

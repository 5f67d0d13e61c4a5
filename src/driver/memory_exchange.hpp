#pragma once

#include "driver/driver.hpp"

#include <array>
#include <cstddef>
#include <optional>

namespace millpond::detail {

using export_token = std::array<std::byte, 64>;

/// A whole mapping or allocation, in a form that another process can take.
struct exported_memory {
  address begin;
  std::size_t bytes;
  export_token token{};
  int file = -1;  ///< A descriptor for the caller to close, if it is a page.
};

/// Device memory between processes, on the terms of `driver`.
class memory_exchange : non_copyable {
 public:
  virtual ~memory_exchange() = default;

  /// Of the memory around an address. Empty unless that is from `driver::allocate` or
  /// `create_page`.
  [[nodiscard]] virtual std::optional<exported_memory> export_at(address at) = 0;

  /// A page as `create_page` gives. The caller still owns the descriptor.
  [[nodiscard]] virtual page_handle import_page(int device, exported_memory const& page) = 0;
  [[nodiscard]] virtual address open_allocation(int device, exported_memory const& allocation) = 0;
  virtual void close_allocation(int device, address begin) = 0;
};

}  // namespace millpond::detail

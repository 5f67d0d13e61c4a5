#pragma once

#include "driver/memory_exchange.hpp"

#include <cstddef>

namespace millpond::detail {

/// Closes a file descriptor, if it has one.
class owned_file : non_copyable {
 public:
  explicit owned_file(int file) noexcept : file_{file} {}
  ~owned_file();

 private:
  int file_;
};

/// A shared block travels as one of these for each mapping or allocation that it touches.
struct block_part {
  address block_begin;  ///< In the sender, as `memory.begin` is.
  std::size_t block_bytes;
  std::size_t mapped_bytes;  ///< Of all the parts together.
  exported_memory memory;
  int lease = -1;  ///< From `make_export_lease`. It comes with a block's first page.
};

/// The caller still owns the part's descriptors.
void send_part(int socket, block_part const& part);
/// The caller owns the part's descriptors. Throws `std::runtime_error` for anything but a part.
[[nodiscard]] block_part receive_part(int socket);

}  // namespace millpond::detail

#pragma once

#include "core/address.hpp"
#include "core/non_copyable.hpp"

// CUDA does not tell an exporter who has mapped its pages. So each block that is sent comes with a
// lease: an open file that holds a lock on the block's addresses, in a file of the sender's. The
// kernel drops that lock with the last reference to the open file, however the receiver ends.
namespace millpond::detail {

/// A descriptor for the caller to send and close. Throws `std::system_error`.
[[nodiscard]] int make_export_lease(byte_range block);

/// Whether any lease on these addresses is held, or is still on its way to a receiver.
[[nodiscard]] bool is_mapped_by_another_process(byte_range pages);

/// Holds a lease by mapping its file, so that thousands of blocks need no descriptors.
class held_lease : non_copyable {
 public:
  /// The caller still owns the descriptor. Throws `std::system_error`.
  explicit held_lease(int file);
  ~held_lease();

 private:
  void* mapping_;
};

}  // namespace millpond::detail

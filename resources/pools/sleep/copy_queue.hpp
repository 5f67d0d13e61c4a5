#pragma once

#include "driver/transfers.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/user_layer.hpp>

namespace millpond::detail {

/// Copies and fills on a stream of the library's own. None outlasts the queue, so what was declared
/// before it may then be unmapped.
class copy_queue : non_copyable {
 public:
  explicit copy_queue(int device) : stream_{device, service_stream(device).get()} {}
  ~copy_queue() {
    attempt({.retry = true}, [this] { finish(); });
  }

  void copy(address to, address from, std::size_t bytes) {
    is_busy_ = true;
    active<transfers>().copy(stream_, pointer_to(to), pointer_to(from), bytes);
  }
  void zero(byte_range part) {
    is_busy_ = true;
    active<transfers>().fill(stream_, pointer_to(part.begin), std::byte{0}, part.size());
  }
  /// Waits on the host.
  void finish() {
    if (is_busy_) active_driver().synchronize(stream_);
    is_busy_ = false;
  }

 private:
  device_stream stream_;
  bool is_busy_ = false;
};

}  // namespace millpond::detail

#pragma once

#include "ordering/fence.hpp"

#include <millpond/containers/device_buffer.hpp>
#include <millpond/ordering/stream.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

namespace millpond::python {

/// Frees blocks whose streams are unknown, behind all the work of a device, while no other stream
/// waits. Call it without the GIL.
class free_queue {
 public:
  /// Frees a block on the stream that it is given.
  using pending_free = std::function<void(stream_ref)>;

  explicit free_queue(int device);

  [[nodiscard]] int device() const noexcept { return device_; }

  void add(pending_free free);
  /// A fence on the device would end a capture, so frees made in one wait for a later call.
  void flush();

 private:
  int device_;
  stream stream_;
  std::mutex mutex_;
  std::list<pending_free> pending_;
  /// The host runs no more frees ahead of the device than Numba's own manager lets it, which
  /// bounds the memory that waits.
  std::array<detail::fence, 10> recent_;
  std::size_t fences_ = 0;
};

/// Through the process's own queue for the buffer's device. The buffer's stream may be gone.
void free_behind_all_work(device_buffer bytes) noexcept;
/// Flushes those queues. It costs one load unless they have been used.
void flush_free_queues();

}  // namespace millpond::python

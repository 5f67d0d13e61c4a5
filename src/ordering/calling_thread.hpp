#pragma once

#include "core/address.hpp"
#include "driver/driver.hpp"

#include <array>
#include <atomic>

// What the library keeps for each thread, until the thread ends.
namespace millpond::detail {

class stream_state;

/// Of the thread's own default stream on a device.
[[nodiscard]] stream_id per_thread_stream_id(int device) noexcept;
/// The thread owns it, and so fences that stream as it ends. Null from then on.
[[nodiscard]] stream_state* per_thread_stream_state(int device);

/// The thread has made or used a blocking stream, and so may begin a capture on one.
void note_blocking_stream() noexcept;
/// Whether a call made on a stream that is not capturing may record an event there, or make it
/// wait.
///
/// Only the legacy stream can say no. Any use of it ends a blocking stream's capture, and crashes
/// beside one that is just beginning, which no check can rule out. So it is left alone once such a
/// capture has been seen, and while another thread has a blocking stream.
[[nodiscard]] bool may_touch(device_stream stream) noexcept;

/// Some of the threads that have a context. To look here costs less than a thread-local flag.
extern std::array<std::atomic<void*>, 1024> threads_with_context;

[[nodiscard]] inline std::atomic<void*>& slot_of_thread() noexcept {
  return threads_with_context[address_hash(address_of(__builtin_thread_pointer()), 10)];
}
void bind_context_slowly();

/// For each allocation on `device`: as `cudaMalloc`, gives a thread with no context the current
/// device's, which is then device 0.
inline void bind_context(int device) {
  if (slot_of_thread().load(std::memory_order_relaxed) != __builtin_thread_pointer() && device == 0)
      [[unlikely]] {
    bind_context_slowly();
  }
}

}  // namespace millpond::detail

#pragma once

#include <millpond/containers/device_buffer.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/core/device_wait.hpp>

#include <atomic>
#include <utility>

// Frees of blocks that any stream may still be using. Call these without the GIL.
namespace millpond::python {

/// Calls `free(stream_ref)`. Like Numba's own manager, it waits for the device after every tenth
/// call, which bounds the memory that cannot be reused yet.
template <class Free>
void free_behind_all_work(int device, Free free) noexcept {
  constexpr unsigned batch = 10;
  static constinit std::atomic<unsigned> frees{0};
  detail::attempt({.report = "freeing a block that any stream may use"}, [&] {
    free(detail::all_streams(device));
    if (++frees % batch == 0) detail::wait_for_device(device);
  });
}

/// The buffer's own stream may be gone.
inline void free_behind_all_work(device_buffer bytes) noexcept {
  if (bytes.data() == nullptr) return;
  bytes.set_stream(stream_ref::legacy());  // in case the rest fails
  free_behind_all_work(bytes.source().queue().device(), [&](stream_ref stream) {
    bytes.set_stream(stream);
    bytes.reset();
  });
}

}  // namespace millpond::python

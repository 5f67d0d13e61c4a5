#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/stream_ref.hpp>

namespace millpond::detail {

/// Waits on the host for all the work so far on a device. It is safe inside and beside captures,
/// but holds up every thread's launches, as `cudaFree` does.
void wait_for_device(int device);

/// The stream to free a block on when any of a device's streams may still be using it. The block is
/// reused only after a `wait_for_device`.
[[nodiscard]] stream_ref all_streams(int device);

/// Whether no fence covers what is freed on it: it is `all_streams` or a `framework_stream`.
[[nodiscard]] inline bool keeps_frees(stream_ref stream) noexcept {
  return stream.known() != nullptr && stream.known()->keeps_frees;
}

/// Whether its handle is not that of the stream that used the block: it is `all_streams`, or a
/// `framework_stream` that is detached.
[[nodiscard]] inline bool is_detached(stream_ref stream) noexcept {
  return keeps_frees(stream) && (stream.known()->id == 0 || stream.known()->handle != stream.get());
}

}  // namespace millpond::detail

#endif

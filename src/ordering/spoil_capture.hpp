#pragma once

#include <millpond/core/stream_ref.hpp>

namespace millpond::detail {

/// The last resort of a free that cannot tie its block to the graph that `stream` is capturing:
/// makes the capture end with an error, so that no graph is left to use the block. It needs no host
/// memory. Returns whether the stream is now surely in no valid capture.
///
/// A default stream means both the current device's and `home_device`'s.
[[nodiscard]] bool spoil_capture(stream_ref stream, int home_device) noexcept;

}  // namespace millpond::detail

#pragma once

#include "driver/driver.hpp"
#include "ordering/graph_hold.hpp"

#include <absl/container/inlined_vector.h>

#include <optional>

namespace millpond::detail {

struct capture {
  capture_id id;
  graph_hold_ptr hold;

  friend bool operator==(capture const&, capture const&) = default;
};

/// The capture that `stream` is in, if any. Throws `cuda_error` for one that has been invalidated.
///
/// On first sight its graph retains `group`, or else a hold of its own. A `group` that comes later
/// than that is a `std::logic_error`.
[[nodiscard]] std::optional<capture> observe_capture(device_stream stream,
                                                     graph_hold_ptr const& group = nullptr);

/// A stream that a call was made on, with its capture.
struct examined_stream {
  stream_id id;  ///< Zero for a raw stream in a capture, whose id cannot be asked.
  device_stream stream;
  std::optional<capture> in_capture;
  bool keeps_frees;
};

/// What `stream` means to a resource of `home_device`: one stream, or two for a default stream
/// while another device is current, since that could mean either device's.
[[nodiscard]] absl::InlinedVector<examined_stream, 2> examine(stream_ref stream, int home_device);
/// The first of those that is capturing.
[[nodiscard]] std::optional<examined_stream> find_capturing(stream_ref stream, int home_device);

/// The last resort of a free that cannot tie its block to the graph that `stream` is capturing:
/// makes the capture end with an error, so that no graph is left to use the block. It needs no host
/// memory. Returns whether the stream is now surely in no valid capture.
[[nodiscard]] bool invalidate_capture(stream_ref stream, int home_device) noexcept;

}  // namespace millpond::detail

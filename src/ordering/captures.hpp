#pragma once

#include "driver/driver.hpp"
#include "ordering/graph_hold.hpp"

#include <optional>

namespace millpond::detail {

/// CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
inline constexpr int capture_invalidated_code = 901;

struct capture {
  capture_id id;
  graph_hold_ptr hold;

  friend bool operator==(capture const&, capture const&) = default;
};

/// The capture that `stream` is in, if any, which is known to the library from then on. Throws
/// `cuda_error` for one that has been invalidated.
///
/// On first sight its graph takes a claim on `group`, or else on a hold of its own. A `group` that
/// comes later than that is a `std::logic_error`.
[[nodiscard]] std::optional<capture> observe_capture(device_stream stream,
                                                     graph_hold_ptr const& group = nullptr);

/// Whether a fence on the whole device is known to end a capture: one that has been observed, or
/// one on a blocking stream or a `millpond::stream`. CUDA reveals no other.
[[nodiscard]] bool is_capture_known(int device);
/// Null unless `is_capture_known`. Otherwise a hold that is released after some such capture ends.
[[nodiscard]] graph_hold_ptr capture_in_progress(int device);

}  // namespace millpond::detail

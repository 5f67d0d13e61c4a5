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

/// The hold of some known capture that is still in progress, or null.
[[nodiscard]] graph_hold_ptr capture_in_progress();

}  // namespace millpond::detail

#pragma once

#include "driver/driver.hpp"

#include <millpond/containers/detail/work_queue.hpp>

namespace millpond::detail {

/// The stream that a queue means to the calling thread, as the driver names it.
[[nodiscard]] device_stream stream_of(work_queue const& queue);

[[nodiscard]] inline bool is_in_capture(capture_info capture) noexcept {
  return capture.status == capture_status::active || capture.status == capture_status::invalidated;
}

}  // namespace millpond::detail

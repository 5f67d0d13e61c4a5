#pragma once

#include "driver/driver.hpp"

#include <millpond/containers/detail/work_queue.hpp>

namespace millpond::detail {

/// The stream that a queue means to the calling thread, as the driver names it.
[[nodiscard]] device_stream stream_of(work_queue const& queue);

/// Whether work on the stream goes into a graph.
[[nodiscard]] bool captures(device_stream stream);

}  // namespace millpond::detail

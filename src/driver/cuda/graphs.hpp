#pragma once

#include "driver/driver.hpp"

/// The graph calls of `driver`.
namespace millpond::detail::cuda::graphs {

[[nodiscard]] capture_info capture_of(device_stream stream);
void on_release(device_stream stream, void (*released)(void*), void* context);

}  // namespace millpond::detail::cuda::graphs

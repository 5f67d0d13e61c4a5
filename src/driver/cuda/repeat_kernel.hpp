#pragma once

#include "driver/driver.hpp"

#include <cstddef>

namespace millpond::detail::cuda {

/// `transfers::repeat`, with sizes in its words. CUDA's own fills stop at patterns of 4 bytes, and
/// copies would take twice the bandwidth.
void launch_repeat_kernel(device_stream stream, void* begin, std::size_t period, std::size_t words);

}  // namespace millpond::detail::cuda

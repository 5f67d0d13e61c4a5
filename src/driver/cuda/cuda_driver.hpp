#pragma once

#include "driver/driver.hpp"

namespace millpond::detail::cuda {

/// Starts CUDA. Throws `cuda_error` if it has no GPU to offer.
[[nodiscard]] driver& the_driver();

/// Over all devices.
[[nodiscard]] std::size_t live_event_count() noexcept;

}  // namespace millpond::detail::cuda

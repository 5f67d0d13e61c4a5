#pragma once

#include "driver/cuda/entry_point.hpp"

#include <cstddef>

namespace millpond::detail::cuda {

/// For a device with virtual memory.
[[nodiscard]] std::size_t page_granularity(int device);
/// The `page_flag`s that a device says it has.
[[nodiscard]] unsigned offered_page_flags(int device);
[[nodiscard]] CUmemAllocationProp page_properties(int device, unsigned flags);
/// A `page_flags::trial`, for use inside a scope on the device.
[[nodiscard]] bool page_works(int device, std::size_t bytes, unsigned flags);

}  // namespace millpond::detail::cuda

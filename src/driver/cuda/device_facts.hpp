#pragma once

#include "driver/driver.hpp"

#include <cuda.h>

namespace millpond::detail::cuda {

[[nodiscard]] device_properties read_properties(int device);
/// What the device's pages are made with.
[[nodiscard]] CUmemAllocationProp page_properties(int device);

}  // namespace millpond::detail::cuda

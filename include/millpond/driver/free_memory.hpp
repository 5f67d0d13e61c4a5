#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/units.hpp>
#include <millpond/driver/device.hpp>

#include <cstddef>

namespace millpond {

/// A percentage of what the current device has free now, rounded down to the default alignment.
/// Throws `std::invalid_argument` outside 0 to 100.
[[nodiscard]] inline std::size_t percent_of_free_device_memory(double percentage) {
  return align_down(memory_amount::percent(percentage).bytes(available_device_memory().free),
                    default_alignment);
}

}  // namespace millpond

#endif

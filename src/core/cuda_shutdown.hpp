#pragma once

#include <millpond/core/errors.hpp>

namespace millpond::detail {

/// CUDA_ERROR_DEINITIALIZED: the process is ending, and CUDA has already freed everything.
inline constexpr int cuda_shut_down_code = 4;

/// Runs `wait`, which waits for the device's work. Once CUDA has shut down, there is none.
template <class Wait>
void unless_cuda_has_shut_down(Wait wait) {
  try {
    wait();
  } catch (cuda_error const& error) {
    if (error.code() != cuda_shut_down_code) throw;
  }
}

}  // namespace millpond::detail

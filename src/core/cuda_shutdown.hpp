#pragma once

#include <millpond/core/errors.hpp>

namespace millpond::detail {

/// CUDA_ERROR_DEINITIALIZED: the process is ending, and CUDA has already freed everything.
inline constexpr int cuda_shut_down_code = 4;

}  // namespace millpond::detail

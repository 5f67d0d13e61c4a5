#pragma once

#include <atomic>

namespace millpond::detail {

/// Set in the child of a fork made after the device's first use. CUDA does not work there, and
/// threads that are gone may hold any lock of what the child inherited.
extern std::atomic<bool> is_forked_child;

/// Throws `cuda_error`.
[[noreturn]] void refuse_forked_child();

}  // namespace millpond::detail

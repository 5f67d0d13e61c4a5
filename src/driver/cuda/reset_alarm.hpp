#pragma once

namespace millpond::detail::cuda {

/// Has `suspect_reset` called before a reset of the current context returns.
void set_reset_alarm() noexcept;

}  // namespace millpond::detail::cuda

#pragma once

#include <millpond/core/layer.hpp>

/// Calls on every `tracking` or `guard` layer in the process.
namespace millpond::detail {

[[nodiscard]] bool any_tracker_lives();
/// Has every live `tracking` layer report what it holds. None reports again.
void report_leaks_of_trackers();
/// Keeps the `tracking` layers of a stack from reporting.
void silence_trackers(layer& stack);

/// Does what `guard_adaptor::check` does, on every living guard.
void check_guards() noexcept;

}  // namespace millpond::detail

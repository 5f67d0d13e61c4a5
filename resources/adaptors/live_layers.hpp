#pragma once

#include <millpond/core/layer.hpp>

/// Calls on every `tracking` or `guard` layer in the process.
namespace millpond::detail {

[[nodiscard]] bool any_tracker_lives();
/// Has every live `tracking` layer report what it holds. None reports again.
void report_leaks_of_trackers();
/// The `exit_status` of the latest one that has that option and has reported a leak, or zero.
[[nodiscard]] int exit_status_for_leaks() noexcept;
/// Keeps the `tracking` layers of a stack from reporting.
void silence_trackers(layer& stack);

/// Does what `guard_adaptor::check` does, on every living guard.
void check_guards() noexcept;

}  // namespace millpond::detail

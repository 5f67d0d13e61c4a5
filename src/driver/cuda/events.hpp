#pragma once

#include "driver/driver.hpp"

/// The event calls of `driver`. A reset destroys CUDA's events, so a handle is an object of ours,
/// which makes a new one when it is next recorded.
namespace millpond::detail::cuda::events {

[[nodiscard]] event_handle create(int device);
void destroy(int device, event_handle event);
void record(event_handle event, device_stream stream);
[[nodiscard]] bool has_passed(int device, event_handle event);
void wait_on_host(int device, event_handle event);
void wait_on_stream(device_stream stream, event_handle event);

/// Over all devices.
[[nodiscard]] std::size_t live_count() noexcept;

}  // namespace millpond::detail::cuda::events

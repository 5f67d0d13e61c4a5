#pragma once

#include <millpond/core/stream_ref.hpp>

#include <cstdint>

namespace millpond::detail {

/// For a stream that cannot be fenced itself: a bit for each device whose fence may be needed to
/// cover its work. That is every device where CUDA does not say, as in an invalidated capture.
/// `home_device` is among them, unless it is `any_device`.
[[nodiscard]] std::uint64_t possible_devices(stream_ref stream, int home_device) noexcept;

}  // namespace millpond::detail

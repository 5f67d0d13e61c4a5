#pragma once

#include "driver/driver.hpp"
#include "ordering/calling_thread.hpp"

#include <millpond/core/stream_ref.hpp>

namespace millpond::detail {

// The driver's ids are below 2^62. Those that it cannot give lie above.
inline constexpr stream_id no_stream_id = stream_id{1} << 62U;

[[nodiscard]] constexpr stream_id legacy_stream_id(int device) noexcept {
  return no_stream_id + 1 + static_cast<stream_id>(device);
}
/// One that no other stream has had.
[[nodiscard]] stream_id fresh_stream_id() noexcept;

/// The stream with its device. A default stream is taken to be `default_device`'s.
[[nodiscard]] device_stream locate(stream_ref stream, int default_device);
/// The same, with a default stream as the current device's.
[[nodiscard]] inline device_stream locate_for_caller(stream_ref stream) {
  return locate(stream, active_driver().current_device());
}
/// Whether the stream is capturing, or using it would end a capture. False for no stream.
[[nodiscard]] inline bool is_capturing(stream_ref stream, int default_device) {
  return !stream.is_none() &&
         active_driver().capture_of(locate(stream, default_device)).status != capture_status::none;
}

/// Tells streams apart for a resource of one device, as fast as CUDA allows.
class stream_identifier {
 public:
  explicit stream_identifier(int device)
      : driver_{&active_driver()},
        device_{device},
        has_other_devices_{driver_->device_count() > 1} {}

  /// Zero if the stream needs a closer look: it may be capturing, it is `all_streams`, or it is a
  /// default stream and another device is current. `stream_ref::none()` is `no_stream_id`.
  [[nodiscard]] stream_id operator()(stream_ref stream) const noexcept {
    if (known_stream const* const known = stream.known()) {
      return !stream.is_legacy() && driver_->may_be_capturing(stream.get()) ? 0 : known->id;
    }
    if (stream.is_none()) return no_stream_id;
    if (!stream.is_default()) return driver_->id_unless_capturing(stream.get());
    if (has_other_devices_ && !is_current()) return 0;
    if (stream.is_legacy()) return legacy_stream_id(device_);
    return driver_->may_be_capturing(stream.get()) ? 0 : per_thread_stream_id(device_);
  }

 private:
  [[nodiscard]] bool is_current() const noexcept;

  driver* driver_;
  int device_;
  bool has_other_devices_;
};

}  // namespace millpond::detail

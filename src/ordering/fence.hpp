#pragma once

#include "driver/driver.hpp"

#include <memory>

namespace millpond::detail {

/// A point in a stream's work, or in a whole device's. Copies share one event. An empty fence
/// stands for no work, and has always passed.
class fence {
 public:
  fence() = default;

  /// `stream` is alive and is not capturing.
  [[nodiscard]] static fence after(device_stream stream);
  /// Covers destroyed streams too. Ends any capture in progress on the device, and then throws.
  [[nodiscard]] static fence after_device(int device);

  /// As `*this = after(stream)`, reusing the event where no copy needs it. If this throws, the
  /// fence no longer says anything about any work.
  void renew(device_stream stream);

  [[nodiscard]] bool has_passed() const;
  /// What the last `has_passed` or `wait_on_host` found, with no driver call.
  [[nodiscard]] bool was_seen_to_pass() const noexcept;
  void wait_on_host() const;
  /// Puts the later work of `stream`, which is not capturing, behind this fence.
  void wait_on(device_stream stream) const;

 private:
  struct event;

  std::shared_ptr<event> event_;
};

}  // namespace millpond::detail

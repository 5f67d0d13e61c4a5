#pragma once

#include "driver/driver.hpp"

#include <memory>
#include <optional>

namespace millpond::detail {

/// A point in a stream's work. Copies share one event. An empty fence
/// stands for no work, and has always passed.
class fence {
 public:
  fence() = default;

  /// `stream` is alive and is not capturing.
  [[nodiscard]] static fence after(device_stream stream);
  /// The same, but empty if it fails or unless `may_touch(stream)`. It may use the event of `old`.
  [[nodiscard]] static std::optional<fence> try_after(device_stream stream,
                                                      fence old = {}) noexcept;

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

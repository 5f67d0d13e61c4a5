#pragma once

#include "driver/driver.hpp"
#include "ordering/fence.hpp"
#include "ordering/stream_state.hpp"

#include <cstdint>
#include <memory>
#include <optional>

namespace millpond::detail {

/// A stream as a resource remembers it between calls: which it is, and how to get a fence on it.
class timeline {
 public:
  /// Of `stream_ref::none()`: it has no work.
  timeline() = default;
  /// `stream` is alive. A default one is `default_device`'s. `id` may be zero if it is not known.
  timeline(stream_ref stream, stream_id id, int default_device);

  [[nodiscard]] stream_id id() const noexcept { return id_; }
  /// Usable only inside a call made on the stream.
  [[nodiscard]] device_stream stream() const noexcept { return stream_; }
  [[nodiscard]] bool has_stream() const noexcept { return stream_.handle != nullptr; }
  /// Whether the stream may be destroyed unannounced, so that only a call on it can record a fence.
  [[nodiscard]] bool is_raw() const noexcept;
  /// Whether no more calls can come on it, given that `current` is alive.
  [[nodiscard]] bool has_ended(timeline const& current) const noexcept;

  /// From any thread. Empty for a raw or capturing stream. An event on the legacy stream makes the
  /// blocking streams wait for each other, so a busy one gives a fence only if `may_add_waits`.
  /// It may use the event of `spare`.
  [[nodiscard]] std::optional<fence> fence_from_outside(bool may_add_waits, fence spare = {}) const;

 private:
  stream_id id_ = 0;
  device_stream stream_{0, nullptr};
  std::shared_ptr<stream_state> state_;
};

/// Work that freed memory is behind: a stream's up to a fence, which may be recorded later.
struct prior_work {
  /// Records the fence if it is missing and can be had. Returns whether there is one.
  bool try_fence(bool may_add_waits);

  timeline source;
  std::optional<fence> end;
};

}  // namespace millpond::detail

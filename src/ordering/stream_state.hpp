#pragma once

#include "driver/driver.hpp"
#include "driver/resets.hpp"
#include "ordering/fence.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

namespace millpond::detail {

/// What stands behind a `millpond::stream`, a thread's default stream or a `framework_stream`.
/// Owners keep the CUDA stream alive. Watchers keep only this object, which can still give them a
/// fence after the stream is gone.
class stream_state : public known_stream, public std::enable_shared_from_this<stream_state> {
 public:
  /// With no owner yet. `destroys` says whether the last owner destroys the CUDA stream.
  [[nodiscard]] static stream_state& make(stream_id id, device_stream stream, bool destroys);
  [[nodiscard]] static stream_state& of(known_stream& stream) noexcept {
    return static_cast<stream_state&>(stream);
  }

  /// Whether it is a `millpond::stream` that a reset has destroyed.
  [[nodiscard]] static bool is_lost(stream_ref stream) noexcept {
    return stream.known() != nullptr && of(*stream.known()).made_.is_known_to_be_over();
  }
  /// What to free on instead of such a stream: the reset ended its work.
  [[nodiscard]] static stream_ref none_if_lost(stream_ref stream) noexcept {
    return is_lost(stream) ? stream_ref::none() : stream;
  }
  static void refuse_if_lost(stream_ref stream);

  void add_owner() noexcept { owners_.fetch_add(1, std::memory_order_relaxed); }
  void remove_owner() noexcept;
  [[nodiscard]] std::shared_ptr<stream_state> watch() noexcept { return weak_from_this().lock(); }
  [[nodiscard]] bool has_ended() const noexcept { return owners_ == 0; }

  /// After all the stream's work so far. Empty if that cannot be had, as in a capture. Until the
  /// stream has ended this touches it, so it is then only for a stream named with `record_use`.
  [[nodiscard]] std::optional<fence> try_fence() noexcept;
  /// The same with no call, and empty until the stream has ended.
  [[nodiscard]] std::optional<fence> final_fence() noexcept;

 private:
  stream_state(stream_id unique_id, device_stream stream, bool destroys)
      : known_stream{unique_id, stream.device, stream.handle},
        made_{stream.device},
        destroys_{destroys} {}

  /// Needs the mutex, and a stream that is not gone.
  [[nodiscard]] std::optional<fence> record() const noexcept;

  generation_stamp made_;
  std::atomic<std::size_t> owners_{0};
  std::shared_ptr<stream_state> self_;  // set while there are owners
  std::mutex mutex_;
  bool is_gone_ = false;  // then the handle may not be used
  std::optional<fence> final_fence_;
  bool destroys_;
};

}  // namespace millpond::detail

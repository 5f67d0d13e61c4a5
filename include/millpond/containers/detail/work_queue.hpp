#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/stream_ref.hpp>

#include <cstdint>

namespace millpond::detail {

/// Never zero, and never the same for two threads, even after one has ended.
[[nodiscard]] std::uint64_t thread_serial() noexcept;

/// Where a container's work goes: a stream, with what it takes to know which stream a default
/// handle means from any thread and under any current device.
class work_queue {
 public:
  /// `stream_ref::none()` makes a queue that `waits`, on the legacy stream.
  work_queue(stream_ref stream, int device) noexcept
      : stream_{stream.is_none() ? stream_ref::legacy() : stream},
        thread_{stream.is_per_thread() ? thread_serial() : 0},
        device_{device},
        waits_{stream.is_none()} {}

  /// Another thread's per-thread stream cannot be named. The legacy stream is used instead, as it
  /// synchronises with every per-thread stream.
  [[nodiscard]] stream_ref stream() const noexcept {
    return thread_ == 0 || thread_ == thread_serial() ? stream_ : stream_ref::legacy();
  }
  /// The device whose default streams are meant: the current one for `any_device`.
  [[nodiscard]] int device() const noexcept { return device_; }
  /// Whether each change is to be finished before its call returns.
  [[nodiscard]] bool waits() const noexcept { return waits_; }

  /// The queue of one call, which may have been given a stream.
  [[nodiscard]] work_queue on(stream_ref given) const noexcept {
    return given.is_none() ? *this : work_queue{given, device_};
  }
  [[nodiscard]] work_queue waiting(bool waits) const noexcept {
    work_queue result = *this;
    result.waits_ = waits;
    return result;
  }
  void set_device(int device) noexcept { device_ = device; }

  /// Makes later work here wait for the work so far on `earlier`.
  void follow(work_queue const& earlier) const;
  /// Ends a `follow(owner)`: the owner's later work waits for the work so far here. A capture is
  /// not spread to the owner's stream.
  void hand_back(work_queue const& owner) const;
  /// Makes later work here and on the blocking streams wait for the work so far on all of those, as
  /// any call on the legacy stream does. Returns false, and does nothing, if one is capturing.
  [[nodiscard]] bool follow_blocking_streams() const;

  [[nodiscard]] bool is_capturing() const;
  void synchronize() const;
  /// Ends a change.
  void finish() const {
    if (waits_) synchronize();
  }

 private:
  stream_ref stream_;
  std::uint64_t thread_;  // whose per-thread stream it is, or zero
  int device_;
  bool waits_;
};

}  // namespace millpond::detail

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/stream_ref.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <utility>

// PyTorch and CuPy give a freed block only to the stream that allocated it, and programs count on
// that: they drop a block that another stream still uses, and join that stream before this one
// allocates again. No fence can cover such a use, so their plug-ins name streams through these
// types. What is freed on one goes to another stream only after a wait for the device.
namespace millpond::detail {

/// One stream, as one framework uses it. It may outlive the CUDA stream.
class framework_stream {
 public:
  /// For a call that may ask CUDA about the stream: the caller has it current, and it is alive.
  [[nodiscard]] stream_ref attached() const noexcept { return {state_->handle, state_.get()}; }
  /// For any other free. It leaves the stream alone, and so does not notice a capture.
  [[nodiscard]] stream_ref detached() const noexcept {
    return {stream_ref::legacy().get(), state_.get()};
  }

 private:
  friend class framework_streams;

  explicit framework_stream(std::shared_ptr<known_stream> state) noexcept
      : state_{std::move(state)} {}

  std::shared_ptr<known_stream> state_;
};

/// The streams of one framework. Two frameworks keep their frees apart even on one stream, as their
/// own allocators do. It is thread-safe.
class framework_streams {
 public:
  struct found {
    framework_stream stream;
    bool may_be_capturing;
  };

  framework_streams() = default;
  framework_streams(framework_streams const&) = delete;
  framework_streams& operator=(framework_streams const&) = delete;
  ~framework_streams();

  /// `stream` is alive, and a default one is `device`'s. A stream that has the handle of an earlier
  /// one is another stream, and shows that the earlier one has ended.
  [[nodiscard]] found find(stream_ref stream, int device);

 private:
  struct entry {
    stream_id cuda_id;
    std::shared_ptr<known_stream> state;
  };

  std::mutex mutex_;
  std::map<std::pair<void const*, int>, entry> by_handle_and_device_;
};

}  // namespace millpond::detail

#endif

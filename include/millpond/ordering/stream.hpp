#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/stream_ref.hpp>

#include <cstdint>
#include <optional>
#include <utility>

namespace millpond {

/// How a stream stands to the legacy stream.
enum class stream_flags : std::uint8_t {
  blocking,      ///< Takes turns with the legacy stream, as `cudaStreamCreate`'s do.
  non_blocking,  ///< Independent of the legacy stream.
};

/// How a `stream` is made.
struct stream_options {
  stream_flags flags = stream_flags::blocking;  ///< Blocking, as `cudaStreamCreate`'s are.
  int priority = 0;             ///< Lower runs first; CUDA clamps it to the device's range.
  std::optional<int> device{};  ///< The current one if left out.
};

namespace detail {

/// A `stream_ref` that keeps its stream alive if that is a `millpond::stream`.
class stream_share {
 public:
  explicit stream_share(stream_ref stream) noexcept : stream_{stream} {
    if (stream_.known() != nullptr) add_owner(*stream_.known());
  }
  stream_share(stream_share const& other) noexcept : stream_share{other.stream_} {}
  stream_share(stream_share&& other) noexcept
      : stream_{std::exchange(other.stream_, stream_ref::legacy())} {}
  stream_share& operator=(stream_share other) noexcept {
    std::swap(stream_, other.stream_);
    return *this;
  }
  ~stream_share() {
    if (stream_.known() != nullptr) remove_owner(*stream_.known());
  }

  [[nodiscard]] stream_ref ref() const noexcept { return stream_; }

 private:
  static void add_owner(known_stream& stream) noexcept;
  static void remove_owner(known_stream& stream) noexcept;

  stream_ref stream_;
};

}  // namespace detail

/// Owns a CUDA stream, which lasts until this and the containers made on it are gone. Pools ask
/// CUDA less about it than about a raw stream, and get all its idle memory back when it ends.
/// One that was moved from names the legacy stream.
class stream {
 public:
  using is_millpond_stream = void;

  /// Creates one. Throws `cuda_error` if CUDA cannot.
  stream() : stream{stream_options{}} {}
  explicit stream(stream_flags flags, int priority = 0) : stream{{flags, priority, std::nullopt}} {}
  explicit stream(stream_options const& options);
  /// Containers on the stream stay valid.
  stream(stream&&) noexcept = default;
  stream& operator=(stream&&) noexcept = default;
  ~stream() = default;

  /// Gives a stream made elsewhere the same standing, without owning it. It must
  /// outlive the result and the containers made on that.
  [[nodiscard]] static stream vouch_for(cudaStream_t handle);

  /// Pass a `stream_ref` where you can: from the bare handle, pools see a raw stream.
  operator stream_ref() const noexcept { return share_.ref(); }
  operator cudaStream_t() const noexcept { return get(); }
  template <detail::foreign_stream_view View>
  operator View() const noexcept {
    return get();
  }
  [[nodiscard]] stream_ref ref() const noexcept { return share_.ref(); }
  [[nodiscard]] cudaStream_t get() const noexcept { return share_.ref().get(); }

  /// Waits on the host for all the work queued so far.
  void synchronize() const { share_.ref().synchronize(); }

 private:
  explicit stream(detail::stream_share share) noexcept : share_{std::move(share)} {}

  detail::stream_share share_;
};

}  // namespace millpond

#endif

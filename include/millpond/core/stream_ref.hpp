#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <concepts>
#include <cstdint>
#include <type_traits>

// As in CUDA's headers, which cost more to include than all of ours.
struct CUstream_st;
using cudaStream_t = CUstream_st*;

namespace millpond {
namespace detail {

/// Unique in the process for its whole life, unlike a handle. Zero is no stream.
using stream_id = std::uint64_t;

/// What a `stream_ref` knows of a stream that a `millpond::stream` keeps alive.
struct known_stream {
  stream_id id;
  int device;
  cudaStream_t handle;
  /// Whether what is freed on it goes to other streams only after a wait for the device.
  bool keeps_frees = false;
};

class framework_stream;

/// The values of `cudaStreamLegacy` and `cudaStreamPerThread`.
enum class default_stream : std::uintptr_t { legacy = 1, per_thread = 2 };

// Internal linkage: each source file has the mode that it was compiled with.
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || defined(__CUDA_API_PER_THREAD_DEFAULT_STREAM)
constexpr default_stream compiled_default_stream = default_stream::per_thread;
#else
constexpr default_stream compiled_default_stream = default_stream::legacy;
#endif

[[nodiscard]] inline cudaStream_t handle_of(default_stream which) noexcept {
  return reinterpret_cast<cudaStream_t>(which);  // NOLINT(performance-no-int-to-ptr)
}

template <class Stream>
concept stream_with_get = requires(Stream const& stream) {
  { stream.get() } -> std::same_as<cudaStream_t>;
};
template <class Stream>
concept stream_with_value = requires(Stream const& stream) {
  { stream.value() } -> std::same_as<cudaStream_t>;
};

/// Another library's stream or view of one, such as `cuda::stream_ref` or `rmm::cuda_stream`.
template <class Stream>
concept foreign_stream = (stream_with_get<Stream> || stream_with_value<Stream>) &&
                         !requires { typename Stream::is_millpond_stream; };

/// One of those that does not own its stream.
template <class Stream>
concept foreign_stream_view = foreign_stream<Stream> && std::is_trivially_destructible_v<Stream> &&
                              std::is_convertible_v<cudaStream_t, Stream>;

template <foreign_stream Stream>
[[nodiscard]] cudaStream_t handle_in(Stream const& stream) {
  if constexpr (stream_with_get<Stream>) {
    return stream.get();
  } else {
    return stream.value();
  }
}

}  // namespace detail

/// Names a stream without owning it. A null handle becomes the legacy or the per-thread stream, by
/// the flags of the file that passes it: `Default` gives each mode its own symbol.
class stream_ref {
 public:
  using is_millpond_stream = void;

  /// From a raw stream, or from another library's that has `get()` or `value()`.
  template <detail::default_stream Default = detail::compiled_default_stream>
  stream_ref(cudaStream_t handle = nullptr) noexcept
      : handle_{handle != nullptr ? handle : detail::handle_of(Default)} {}

  /// As from the handle that it holds.
  template <detail::foreign_stream Stream,
            detail::default_stream Default = detail::compiled_default_stream>
  stream_ref(Stream const& stream) noexcept : handle_{detail::handle_in(stream)} {
    if (handle_ == nullptr) handle_ = detail::handle_of(Default);
  }

  /// That default stream, whatever the flags of the file.
  [[nodiscard]] static stream_ref legacy() noexcept {
    return {detail::handle_of(detail::default_stream::legacy), nullptr};
  }
  [[nodiscard]] static stream_ref per_thread() noexcept {
    return {detail::handle_of(detail::default_stream::per_thread), nullptr};
  }
  /// No stream: what `allocate_sync` and `deallocate_sync` pass down a stack.
  [[nodiscard]] static stream_ref none() noexcept { return {nullptr, nullptr}; }

  /// The handle, for CUDA or for another library's view of a stream. Only `none()` has a null one.
  [[nodiscard]] cudaStream_t get() const noexcept { return handle_; }
  operator cudaStream_t() const noexcept { return handle_; }
  template <detail::foreign_stream_view View>
  operator View() const noexcept {
    return handle_;
  }

  /// Whether it equals what the function of that name gives.
  [[nodiscard]] bool is_legacy() const noexcept { return handle_ == legacy().handle_; }
  [[nodiscard]] bool is_per_thread() const noexcept { return handle_ == per_thread().handle_; }
  [[nodiscard]] bool is_none() const noexcept { return handle_ == nullptr; }
  /// Whether the handle means a different stream on each device.
  [[nodiscard]] bool is_default() const noexcept { return is_legacy() || is_per_thread(); }

  /// Waits on the host for all the work queued so far.
  void synchronize() const;

  /// Null unless this came from a `millpond::stream`.
  [[nodiscard]] detail::known_stream* known() const noexcept { return known_; }

  /// By handle.
  template <std::same_as<stream_ref> Other>
  [[nodiscard]] bool operator==(Other const& other) const noexcept {
    return handle_ == other.handle_;
  }

 private:
  friend class stream;
  friend class detail::framework_stream;

  stream_ref(cudaStream_t handle, detail::known_stream* known) noexcept
      : handle_{handle}, known_{known} {}

  cudaStream_t handle_;
  detail::known_stream* known_ = nullptr;
};

}  // namespace millpond

#endif

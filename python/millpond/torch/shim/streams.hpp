#pragma once

#include <millpond/driver/device.hpp>
#include <millpond/ordering/framework_streams.hpp>
#include <millpond/ordering/stream.hpp>

#include <c10/cuda/CUDAStream.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace millpond::torch_shim {

using torch_stream = c10::cuda::CUDAStream;

/// PyTorch numbers its own streams from zero. An external stream's number is its handle.
inline constexpr std::uint64_t own_stream_numbers = 4096;

[[nodiscard]] inline bool is_external(torch_stream stream) noexcept {
  auto const number = static_cast<std::uint64_t>(stream.id());
  return number >= own_stream_numbers ||
         number == static_cast<std::uint64_t>(detail::default_stream::per_thread);
}

[[nodiscard]] inline cudaStreamCaptureStatus capture_status(torch_stream stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  if (stream.id() != 0) C10_CUDA_CHECK(cudaStreamIsCapturing(stream.stream(), &status));
  return status;
}

[[nodiscard]] inline bool is_capturing(torch_stream stream) {
  return capture_status(stream) == cudaStreamCaptureStatusActive;
}

/// Tells whether some of the thread's storage is being destroyed: that which `touch` makes.
template <class Storage>
struct thread_end {
  template <class Touch>
  [[nodiscard]] static bool has_passed(Touch touch) {
    if (has_ended) [[unlikely]] {
      return true;
    }
    touch();
    thread_local thread_end const notice;  // made later, so destroyed sooner
    return false;
  }
  ~thread_end() { has_ended = true; }

  static inline thread_local bool has_ended = false;
};

/// Empty once the thread's storage, in which PyTorch keeps it, is being destroyed.
[[nodiscard]] inline std::optional<torch_stream> current_stream_if_any(c10::DeviceIndex device) {
  std::optional<torch_stream> current;
  auto const ask = [&] { current = c10::cuda::getCurrentCUDAStream(device); };
  return thread_end<torch_stream>::has_passed(ask) ? std::nullopt : current;
}

[[nodiscard]] inline detail::framework_stream find_keeper(torch_stream stream) {
  static auto* const streams = new detail::framework_streams;  // tensors outlive static objects
  return streams->find(stream.stream(), stream.device_index()).stream;
}

/// One of PyTorch's own streams, which it never destroys, under each of the two rules.
struct own_stream {
  stream sharing;
  detail::framework_stream keeping;

  [[nodiscard]] static own_stream const& of(torch_stream from) {
    static constinit std::array<std::array<std::atomic<own_stream const*>, own_stream_numbers>,
                                C10_COMPILE_TIME_MAX_GPUS>
        all{};
    std::atomic<own_stream const*>& slot =
        all[static_cast<std::uint8_t>(from.device_index())][static_cast<std::size_t>(from.id())];
    own_stream const* known = slot.load(std::memory_order_acquire);
    if (known == nullptr) [[unlikely]] {
      scoped_device const current{from.device_index()};
      std::unique_ptr<own_stream> fresh{new own_stream{
          stream::vouch_for(from.stream() == nullptr ? cudaStreamLegacy : from.stream()),
          find_keeper(from)}};
      if (slot.compare_exchange_strong(known, fresh.get())) known = fresh.release();
    }
    return *known;
  }
};

/// The stream, for a call that may fence it.
[[nodiscard]] inline stream_ref ref_of(torch_stream from) {
  return is_external(from) ? stream_ref{from.stream()} : own_stream::of(from).sharing.ref();
}

/// The stream, as one that keeps its frees. It is alive.
[[nodiscard]] inline detail::framework_stream keeper_of(torch_stream from) {
  return is_external(from) ? find_keeper(from) : own_stream::of(from).keeping;
}

}  // namespace millpond::torch_shim

#pragma once

#include <millpond/driver/device.hpp>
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

[[nodiscard]] inline bool is_capturing(torch_stream stream) {
  if (stream.id() == 0) return false;
  cudaStreamCaptureStatus status{};
  C10_CUDA_CHECK(cudaStreamIsCapturing(stream.stream(), &status));
  return status == cudaStreamCaptureStatusActive;
}

/// Empty once the thread's storage, in which PyTorch keeps it, is being destroyed.
[[nodiscard]] inline std::optional<torch_stream> current_stream_if_any(c10::DeviceIndex device) {
  thread_local bool has_ended = false;
  struct end_notice {
    ~end_notice() { has_ended = true; }
  };
  if (has_ended) [[unlikely]] {
    return std::nullopt;
  }
  torch_stream const current = c10::cuda::getCurrentCUDAStream(device);
  thread_local end_notice const notice;  // made after PyTorch's, so destroyed before it
  return current;
}

/// The stream as resources should see it. PyTorch never destroys its own.
[[nodiscard]] inline stream_ref ref_of(torch_stream from) {
  if (is_external(from)) return from.stream();
  static constinit std::array<std::array<std::atomic<stream const*>, own_stream_numbers>,
                              C10_COMPILE_TIME_MAX_GPUS>
      vouched{};
  std::atomic<stream const*>& slot =
      vouched[static_cast<std::uint8_t>(from.device_index())][static_cast<std::size_t>(from.id())];
  stream const* known = slot.load(std::memory_order_acquire);
  if (known == nullptr) [[unlikely]] {
    scoped_device const current{from.device_index()};
    auto fresh = std::make_unique<stream>(
        stream::vouch_for(from.stream() == nullptr ? cudaStreamLegacy : from.stream()));
    if (slot.compare_exchange_strong(known, fresh.get())) known = fresh.release();
  }
  return known->ref();
}

}  // namespace millpond::torch_shim

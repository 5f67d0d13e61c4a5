#pragma once

#include "driver/driver.hpp"

#include <millpond/driver/region.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace millpond::detail {

enum class pointer_kind : std::uint8_t {
  pageable,  ///< Ordinary host memory.
  shared,    ///< Pinned or managed: the host and the device both reach it.
  device,
};

/// The driver's copies and fills, on the terms of `driver`. All are in order on their stream, and
/// join its capture if it has one.
class transfers : non_copyable {
 public:
  /// CUDA puts this much in the command itself, and so need not wait for the stream.
  static constexpr std::size_t max_value_bytes = std::size_t{64} << 10U;
  static constexpr std::size_t repeat_word_bytes = 16;

  virtual ~transfers() = default;

  /// Between any two kinds of memory, as `cudaMemcpyAsync`.
  void copy(device_stream stream, void* to, void const* from, std::size_t bytes) {
    copy_region(stream, region::of(to, bytes), region::of(from, bytes));
  }
  virtual void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) = 0;

  /// As `copy`, between two regions of one extent, which is not empty. One between devices needs
  /// peer access only in a capture.
  void copy_region(device_stream stream, region const& to, region const& from);
  /// Reads pageable memory before it returns, and above `max_value_bytes` may wait for the stream.
  /// Not in a capture.
  virtual void copy_value(device_stream stream, void* to, void const* from, std::size_t bytes) = 0;
  /// Sets one slice, aligned to `word_bytes`, to the low 1, 2 or 4 bytes of `word`.
  virtual void fill_words(device_stream stream, region const& to, std::uint32_t word,
                          std::size_t word_bytes) = 0;
  /// Repeats the first `period` bytes through all of `bytes`. Both, and the address, are multiples
  /// of `repeat_word_bytes`. The first call on a device loads a kernel, which may wait for it.
  virtual void repeat(device_stream stream, void* begin, std::size_t period, std::size_t bytes) = 0;

  [[nodiscard]] virtual pointer_kind kind_of(int device, void const* pointer) = 0;

 protected:
  struct peer_devices {
    int to;
    int from;
  };

  /// The device that a pointer of the kind `device` belongs to. Empty for the other kinds.
  [[nodiscard]] virtual std::optional<int> owner_of(int device, void const* pointer) = 0;
  /// With `peers`, by CUDA's peer call, which cannot be captured. The other call refuses mapped
  /// memory that the stream's device has no access to.
  virtual void start_copy(device_stream stream, region const& to, region const& from,
                          std::optional<peer_devices> peers) = 0;

 private:
  [[nodiscard]] std::optional<peer_devices> peers_for(device_stream stream, void const* to,
                                                      void const* from);
};

}  // namespace millpond::detail

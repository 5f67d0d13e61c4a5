#pragma once

#include "driver/driver.hpp"

#include <millpond/driver/prefetch.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

namespace millpond::detail {

enum class on_fork : std::uint8_t;

/// The machine's RAM.
[[nodiscard]] std::size_t host_memory_size() noexcept;
[[nodiscard]] std::size_t host_page_size() noexcept;
/// The cause of a shortage of host memory, for an error.
[[nodiscard]] std::string host_shortage();
/// The same, with any limit on locked memory.
[[nodiscard]] std::string pinning_shortage();

/// The memory that the host and the devices both reach, on the terms of `driver`.
class host_memory : non_copyable {
 public:
  virtual ~host_memory() = default;

  // Blocks are aligned to 256 bytes, and null if there is no room. The caller of a free has waited
  // for the work that uses the block, and the free may wait for the whole device.

  [[nodiscard]] virtual void* allocate_pinned(int device, std::size_t bytes) = 0;
  virtual void free_pinned(int device, void* block) = 0;
  [[nodiscard]] virtual void* allocate_managed(int device, std::size_t bytes) = 0;
  virtual void free_managed(int device, void* block) = 0;

  // For `pinned_pages`.

  /// Whether the device can use pinned memory of the program's own, at the host's addresses.
  [[nodiscard]] virtual bool pins_in_place(int device) = 0;
  /// To touch more than the host has left would get the process killed, with no error.
  [[nodiscard]] virtual bool has_room_to_pin(std::size_t bytes) = 0;
  /// Gives fresh whole pages memory near the device, and pins them for every device. False if the
  /// system will lock no more.
  [[nodiscard]] virtual bool pin(int device, byte_range fresh, on_fork behaviour) = 0;
  /// As a free.
  virtual void unpin(int device, void* begin) = 0;

  /// Whether kernels can use what `malloc` returns.
  [[nodiscard]] virtual bool reaches_pageable(int device) = 0;

  /// Whether the next two may be called on an address.
  [[nodiscard]] virtual bool migrates(int device, void const* at) = 0;
  /// `stream` is not capturing.
  virtual void prefetch(device_stream stream, void const* begin, std::size_t bytes,
                        int location) = 0;
  virtual void advise(int device, void const* begin, std::size_t bytes, memory_advice advice,
                      int location) = 0;
};

}  // namespace millpond::detail

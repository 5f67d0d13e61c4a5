#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/stream_ref.hpp>
#include <millpond/ordering/stream.hpp>

#include <cstddef>

/// @file
/// A block passes between two processes over a connected Unix socket, which they make. A failure
/// of the socket is an `std::system_error`.

namespace millpond {

/// Lets the process at the other end use a block of `cuda` or `virtual` memory, pooled or not; any
/// other is an `std::invalid_argument`. Keep the block allocated until that process is done with
/// it. The process can also reach the block's neighbours on the same pages.
void send_block(int socket, void const* block, std::size_t bytes);

/// Another process's block, mapped here. The destructor waits for its stream, then unmaps it.
class shared_block {
 public:
  /// Waits for a `send_block` at the other end, and opens the block to the stream's device.
  [[nodiscard]] static shared_block receive(int socket, stream_ref stream);

  /// Leaves `other` empty.
  shared_block(shared_block&& other) noexcept = default;
  shared_block& operator=(shared_block other) noexcept;
  ~shared_block();

  /// The block that was sent, at an address of this process.
  [[nodiscard]] void* data() const noexcept { return mapper_ ? data_ : nullptr; }
  [[nodiscard]] std::size_t size() const noexcept { return mapper_ ? size_ : 0; }

 private:
  explicit shared_block(stream_ref stream) noexcept : stream_{stream} {}

  detail::stream_share stream_;
  detail::layer_share mapper_;  // empty if nothing is mapped
  void* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t offset_ = 0;  // of `data_` in what is mapped
  std::size_t mapped_ = 0;
};

}  // namespace millpond

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/ordering/stream.hpp>

#include <atomic>
#include <cstddef>
#include <vector>

namespace millpond {

/// A fixed set of streams, handed out in turn to any number of threads.
class stream_pool {
 public:
  static constexpr std::size_t default_size = 16;  ///< As RMM's.

  /// Throws `std::invalid_argument` for a size of zero.
  explicit stream_pool(std::size_t size = default_size, stream_options const& options = {});
  stream_pool(std::size_t size, stream_flags flags) : stream_pool{size, {.flags = flags}} {}

  /// The next in turn, valid while the pool or a container on it lives.
  [[nodiscard]] stream_ref get_stream() const noexcept {
    return get_stream(turn_.fetch_add(1, std::memory_order_relaxed));
  }
  /// The same stream for the same number, which may exceed the size.
  [[nodiscard]] stream_ref get_stream(std::size_t number) const noexcept {
    return streams_[number % streams_.size()];
  }
  /// The number of streams.
  [[nodiscard]] std::size_t size() const noexcept { return streams_.size(); }

 private:
  std::vector<stream> streams_;
  mutable std::atomic<std::size_t> turn_{0};
};

}  // namespace millpond

#endif

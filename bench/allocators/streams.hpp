#pragma once

#include <millpond/core/stream_ref.hpp>

#include <cstdint>
#include <memory>

namespace millpond::bench {

enum class stream_kind : std::uint8_t {
  raw,     ///< A non-blocking `cudaStream_t`, of which millpond knows nothing.
  owned,   ///< A non-blocking `millpond::stream`.
  legacy,  ///< The default stream.
};

/// The stream lasts as long as a copy of this.
struct shared_stream {
  stream_ref ref;
  std::shared_ptr<void> owner;
};

[[nodiscard]] shared_stream make_stream(stream_kind kind);

}  // namespace millpond::bench

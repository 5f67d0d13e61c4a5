#pragma once

#include "allocators/loads/load.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

namespace millpond::bench {

struct call {
  std::size_t bytes;  ///< Zero frees the block in the slot.
  std::uint32_t slot;
  std::uint32_t stream = 0;
};

/// Calls that are worked out ahead, so that the timed loop only reads them.
struct script {
  std::vector<call> setup;
  std::vector<call> cycle;  ///< Leaves the same slots full as it found.
  std::size_t slots = 0;
  std::size_t calls_per_batch = 256;  ///< Divides the length of the cycle.
};

[[nodiscard]] std::unique_ptr<worker> make_player(std::shared_ptr<script const> calls,
                                                  std::vector<shared_stream> const& streams);

[[nodiscard]] std::vector<shared_stream> make_streams(stream_kind kind, std::size_t count);

/// Log-uniform, from 256 bytes.
[[nodiscard]] std::size_t random_size(std::mt19937& random, std::size_t largest);

}  // namespace millpond::bench

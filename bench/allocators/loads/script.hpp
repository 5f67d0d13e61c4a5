#pragma once

#include "allocators/loads/load.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace millpond::bench {

/// Calls that are worked out ahead, so that the timed loop only reads them.
struct script {
  std::vector<call> setup;
  std::vector<call> cycle;  ///< Leaves the same slots full as it found.
  std::size_t slots = 0;
  std::size_t calls_per_batch = 256;  ///< Divides the length of the cycle.
};

/// A whole program, as one batch.
struct recording {
  std::shared_ptr<script const> calls;
  std::size_t streams;
  std::size_t peak_live_bytes;
};

/// Writes a program call by call.
class script_writer {
 public:
  /// Returns the block's slot.
  std::uint32_t allocate(std::size_t bytes, std::uint32_t stream = 0);
  void free(std::uint32_t slot, std::uint32_t stream = 0);

  [[nodiscard]] std::size_t live_bytes() const noexcept { return live_bytes_; }
  [[nodiscard]] script const& so_far() const noexcept { return script_; }
  /// Frees what is still live.
  [[nodiscard]] recording finish() &&;

 private:
  script script_;
  std::vector<call> allocations_;  // by slot
  std::vector<std::uint32_t> empty_slots_;
  std::size_t streams_ = 1;
  std::size_t live_bytes_ = 0;
  std::size_t peak_live_bytes_ = 0;
};

/// `make` is called on first use.
[[nodiscard]] log_load recorded_load(std::string name, std::string group,
                                     std::function<recording()> const& make);

[[nodiscard]] std::unique_ptr<worker> make_player(std::shared_ptr<script const> calls,
                                                  std::vector<shared_stream> const& streams);

[[nodiscard]] std::vector<shared_stream> make_streams(stream_kind kind, std::size_t count);

/// Log-uniform.
[[nodiscard]] std::size_t random_size(std::mt19937& random, std::size_t largest,
                                      std::size_t smallest = 256);

}  // namespace millpond::bench

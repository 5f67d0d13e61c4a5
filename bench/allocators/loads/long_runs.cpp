// Programs that never repeat, with sizes that no layout suits for long.

#include "allocators/loads/load.hpp"
#include "allocators/loads/script.hpp"

#include <cmath>
#include <numbers>
#include <utility>

namespace millpond::bench {
namespace {

/// Each step allocates `size_at(step, random)` bytes, and frees random blocks until no more than
/// `most_live` bytes are live.
template <class Size>
recording evict_at_random(std::size_t steps, std::size_t most_live, Size size_at) {
  std::mt19937 random;
  script_writer writer;
  std::vector<std::uint32_t> live;
  for (std::size_t step = 0; step < steps; ++step) {
    live.push_back(writer.allocate(size_at(step, random)));
    while (writer.live_bytes() > most_live) {
      std::swap(live[random() % live.size()], live.back());
      writer.free(live.back());
      live.pop_back();
    }
  }
  return std::move(writer).finish();
}

recording drifting_sizes() {
  return evict_at_random(300'000, 8_GiB, [](std::size_t step, std::mt19937& random) {
    double const wave = std::sin(2 * std::numbers::pi * static_cast<double>(step) / 200'000);
    auto const middle = static_cast<std::size_t>(64e3 * std::pow(1000, (1 + wave) / 2));
    return random_size(random, 4 * middle, middle / 4);
  });
}

recording huge_blocks() {
  return evict_at_random(3000, 16_GiB, [](std::size_t, std::mt19937& random) {
    return random_size(random, 4_GiB, 16_MiB);
  });
}

recording sudden_changes() {
  return evict_at_random(24'000, 6_GiB,
                         [middle = std::size_t{0}](std::size_t step, std::mt19937& random) mutable {
                           if (step % 2000 == 0) middle = random_size(random, 256_MiB, 512_KiB);
                           return random_size(random, 2 * middle, middle / 2);
                         });
}

/// Buffers that are each replaced by a longer copy, until they start again.
recording growing_buffers() {
  std::mt19937 random;
  script_writer writer;
  std::vector<call> buffers(96);
  for (call& each : buffers) each = {1_MiB, writer.allocate(1_MiB)};
  for (std::size_t step = 0; step < 60'000; ++step) {
    call& buffer = buffers[random() % buffers.size()];
    buffer.bytes = random() % 256 == 0 ? 1_MiB : buffer.bytes + random_size(random, 2_MiB);
    writer.free(std::exchange(buffer.slot, writer.allocate(buffer.bytes)));
  }
  return std::move(writer).finish();
}

}  // namespace

std::vector<log_load> long_runs() {
  return {recorded_load("drifting sizes", "", drifting_sizes),
          recorded_load("16 MiB to 4 GiB", "", huge_blocks),
          recorded_load("sudden changes", "held_out", sudden_changes),
          recorded_load("growing buffers", "held_out", growing_buffers)};
}

}  // namespace millpond::bench

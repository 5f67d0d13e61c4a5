#include "containers/queue_stream.hpp"
#include "driver/transfers.hpp"

#include <millpond/containers/detail/transfer.hpp>
#include <millpond/core/units.hpp>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

namespace millpond::detail {
namespace {

using pattern_bytes = std::span<std::byte const>;

/// A row up to this size is built on the host, and needs no kernel.
constexpr std::size_t max_uploaded_row = 16_KiB;

/// The size of a word that the driver can repeat in place of the pattern, or zero.
std::size_t word_size_for(region const& to, pattern_bytes pattern) {
  for (std::size_t const word : {1, 2, 4}) {
    if (pattern.size() % word == 0 && is_aligned(address_of(to.data) | to.row_pitch, word) &&
        std::memcmp(pattern.data() + word, pattern.data(), pattern.size() - word) == 0) {
      return word;
    }
  }
  return 0;
}

// Uploads the bytes before the first aligned word, one period of words, and the bytes after the
// last. The device repeats the period in between.
void fill_row(work_queue const& queue, std::byte* row, std::size_t bytes, pattern_bytes pattern) {
  constexpr std::size_t word = transfers::repeat_word_bytes;
  std::size_t const head = align_up(address_of(row), word) - address_of(row);
  std::size_t const period = std::lcm(pattern.size(), word);
  std::vector<std::byte> seed(bytes <= max_uploaded_row ? bytes : std::min(bytes, head + period));
  for (std::size_t at = 0; at < seed.size(); at += pattern.size()) {
    std::memcpy(&seed[at], pattern.data(), std::min(pattern.size(), seed.size() - at));
  }
  upload(queue, region::of(row, seed.size()), seed.data());
  if (seed.size() == bytes) return;

  std::size_t const body = align_down(bytes - head, word);
  if (body > period) active<transfers>().repeat(stream_of(queue), row + head, period, body);
  upload(queue, region::of(row + head + body, bytes - head - body), &seed[head + (body % period)]);
}

/// Copies the first of `count` rows or slices to the others, doubling them each time.
template <class Part>
void spread(work_queue const& queue, std::size_t count, Part part) {
  for (std::size_t done = 1; done < count; done *= 2) {
    std::size_t const more = std::min(done, count - done);
    copy_async(queue, part(done, more), part(0, more));
  }
}

}  // namespace

void fill(work_queue const& queue, region const& to, void const* pattern,
          std::size_t pattern_size) {
  if (to.bytes() == 0) return;
  pattern_bytes const repeated{static_cast<std::byte const*>(pattern), pattern_size};
  region const flat = to.flattened();
  auto const slices = [&](std::size_t first, std::size_t count) {
    return flat.part(first, 0, 0, count, flat.rows, flat.width);
  };
  if (std::size_t const size = word_size_for(flat, repeated); size != 0) {
    std::uint32_t word = 0;
    std::memcpy(&word, pattern, size);
    active<transfers>().fill_words(stream_of(queue), slices(0, 1), word, size);
  } else {
    fill_row(queue, flat.data, flat.width, repeated);
    spread(queue, flat.rows, [&](std::size_t first, std::size_t count) {
      return flat.part(0, first, 0, 1, count, flat.width);
    });
  }
  spread(queue, flat.slices, slices);
}

void zero(work_queue const& queue, region const& to) {
  std::byte const nothing{};
  fill(queue, to, &nothing, 1);
}

}  // namespace millpond::detail

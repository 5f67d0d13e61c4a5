#include "containers/copy_team.hpp"

#include "core/address.hpp"

#include <millpond/core/units.hpp>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <chrono>
#include <cstring>
#include <exception>

namespace millpond::detail {
namespace {

constexpr std::size_t parts_per_thread = 4;
constexpr std::size_t part_unit = 64_KiB;
/// Longer than the usual gap between two pieces of a transfer.
constexpr std::chrono::microseconds time_before_sleep{500};

void copy_bytes(std::byte* to, std::byte const* from, std::size_t bytes,
                [[maybe_unused]] store_kind stores) {
  std::size_t done = 0;
#ifdef __SSE2__
  if (stores == store_kind::streaming) {
    done = std::min(bytes, align_up(address_of(to), cache_line) - address_of(to));
    std::memcpy(to, from, done);
    for (; done + cache_line <= bytes; done += cache_line) {
      auto* const target = reinterpret_cast<__m128i*>(to + done);
      auto const* const source = reinterpret_cast<__m128i const*>(from + done);
      for (std::size_t word = 0; word < cache_line / sizeof(__m128i); ++word) {
        _mm_stream_si128(target + word, _mm_loadu_si128(source + word));
      }
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

copy_team::copy_team(std::size_t helpers, store_kind stores) : stores_{stores} {
  try {
    while (helpers_.size() < helpers) helpers_.emplace_back([this] { help(); });
  } catch (std::exception const&) {
    // The threads that did start share the work.
  }
}

copy_team::~copy_team() {
  if (helpers_.empty()) return;
  stopping_ = true;
  ++rounds_;
  rounds_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void copy_team::copy(std::byte* to, std::byte const* from, std::size_t bytes) {
  if (helpers_.empty()) {
    copy_bytes(to, from, bytes, stores_);
    return;
  }
  to_ = to;
  from_ = from;
  bytes_ = bytes;
  first_part_ = opened_;
  part_bytes_ = align_up(1 + ((bytes - 1) / parts_per_thread / (helpers_.size() + 1)), part_unit);
  opened_ += static_cast<std::uint32_t>((bytes + part_bytes_ - 1) / part_bytes_);
  ++rounds_;
  rounds_.notify_all();
  copy_open_parts();
  while (copied_ != opened_) std::this_thread::yield();
}

void copy_team::help() {
  for (std::uint32_t round = rounds_; !stopping_; round = rounds_) {
    copy_open_parts();
    auto const deadline = std::chrono::steady_clock::now() + time_before_sleep;
    while (rounds_ == round && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    rounds_.wait(round);
  }
}

void copy_team::copy_open_parts() {
  for (std::uint32_t part = taken_; part < opened_; part = taken_) {
    if (!taken_.compare_exchange_weak(part, part + 1)) continue;
    std::size_t const offset = (part - first_part_) * part_bytes_;
    copy_bytes(to_ + offset, from_ + offset, std::min(part_bytes_, bytes_ - offset), stores_);
    ++copied_;
  }
}

}  // namespace millpond::detail

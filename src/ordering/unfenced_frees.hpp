#pragma once

#include "core/address.hpp"

#include <millpond/core/units.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace millpond::detail {

/// What a raw stream has freed since its last fence. No other stream can be given those bytes, and
/// only a call on the stream can record a fence, so each free asks whether one is due. The
/// allowance starts at nothing and grows with use: a brief stream strands nothing, a busy one
/// records rarely.
class unfenced_frees {
 public:
  struct interval {
    address begin;
    address end;
  };

  /// Returns whether a fence is due.
  [[nodiscard]] bool add(address begin, std::size_t size) noexcept {
    freed_[count_++] = {begin, begin + size};
    bytes_ += size;
    return bytes_ > allowance_ || count_ == freed_.size();
  }

  /// After a fence. The allowance stays within `limit`.
  void clear(std::size_t limit) noexcept {
    if (frees_ >= frees_before_allowance) {
      allowance_ = std::min(allowance_ + (count_ * allowance_per_free), limit);
    }
    frees_ += count_;
    count_ = 0;
    bytes_ = 0;
  }

  /// For a new stream.
  void reset() noexcept { count_ = bytes_ = allowance_ = frees_ = 0; }
  /// After a fence that failed: all that the stream holds counts as unfenced.
  void cover_everything() noexcept;
  /// Another stream wants memory: this one fences sooner from now on.
  void tighten() noexcept { allowance_ /= 2; }
  /// Memory is short: this one fences at its next free.
  void revoke_allowance() noexcept { allowance_ = 0; }

  [[nodiscard]] bool empty() const noexcept { return count_ == 0; }
  /// Sorted and disjoint.
  [[nodiscard]] std::span<interval const> intervals() noexcept;

 private:
  static constexpr std::size_t frees_before_allowance = 64;
  static constexpr std::size_t allowance_per_free = 32_KiB;

  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  std::size_t allowance_ = 0;
  std::size_t frees_ = 0;
  std::array<interval, 512> freed_{};
};

}  // namespace millpond::detail

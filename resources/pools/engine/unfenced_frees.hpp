#pragma once

#include "core/address.hpp"
#include "placement/range.hpp"
#include "placement/records.hpp"

#include <array>
#include <cstddef>

namespace millpond::detail {

/// The addresses that a stream has freed since its last fence. Free ranges merge, so this list, and
/// no mark on them, tells which bytes other streams may not have.
class unfenced_frees {
 public:
  /// It is not full.
  void add(address begin, std::size_t size) noexcept { freed_[count_++] = {begin, begin + size}; }
  void clear() noexcept { count_ = 0; }
  /// For when no fence can be had: all that the stream holds is unfenced.
  void cover_everything() noexcept;

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] bool is_full() const noexcept { return count_ == freed_.size(); }

  /// Moves the fenced parts of `ranges` to `fenced`. `records` has two for each free in the list.
  void separate(range_list& ranges, range_list& fenced, record_list& records) noexcept;

 private:
  void sort_and_merge() noexcept;

  std::size_t count_ = 0;
  std::array<byte_range, 512> freed_{};
};

}  // namespace millpond::detail

#pragma once

#include "placement/free_ranges.hpp"
#include "placement/range.hpp"

#include <millpond/core/units.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

namespace millpond::detail {

/// Tiny blocks that were just freed, by exact size. They keep their place among the live ones, so
/// that freeing and reusing one reads no other record: among very many blocks, each such read is a
/// cache miss.
class quick_lists {
 public:
  static constexpr std::size_t largest_block = 8_KiB;

  /// Returns false if the block is too large, or enough of its size are kept.
  [[nodiscard]] bool keep(range& freed) noexcept {
    if (freed.size > largest_block) return false;
    std::size_t const list = list_of(freed.size);
    if (bytes_[list] >= most_bytes_per_list) return false;
    bytes_[list] += freed.size;
    lists_used_[freed.zone] |= std::uint32_t{1} << list;
    freed.is_in_quick_list = true;
    freed.next_in_quick_list = std::exchange(tops_[list], &freed);
    return true;
  }

  /// The last one kept of that size, if it has that alignment; or null.
  [[nodiscard]] range* take(std::size_t size, std::size_t alignment) noexcept {
    if (size > largest_block) return nullptr;
    std::size_t const list = list_of(size);
    range* const top = tops_[list];
    if (top == nullptr || !is_aligned(top->begin, alignment)) return nullptr;
    bytes_[list] -= size;
    tops_[list] = top->next_in_quick_list;
    top->is_in_quick_list = false;
    return top;
  }

  /// Null once none of that zone is left. It may return some of the other.
  [[nodiscard]] range* take_any(unsigned zone) noexcept {
    for (std::uint32_t& used = lists_used_[zone]; used != 0; used &= used - 1) {
      std::size_t const size = (static_cast<std::size_t>(std::countr_zero(used)) + 1) * granule;
      if (range* const kept = take(size, granule)) return kept;
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t bytes() const noexcept {
    return std::reduce(bytes_.begin(), bytes_.end());
  }

 private:
  static constexpr std::size_t list_count = largest_block / granule;
  static constexpr std::size_t most_bytes_per_list = 128_KiB;

  [[nodiscard]] static std::size_t list_of(std::size_t size) noexcept {
    return (size / granule) - 1;
  }

  std::array<std::uint32_t, zone_count> lists_used_{};  // some may have emptied since
  std::array<std::uint32_t, list_count> bytes_{};
  std::array<range*, list_count> tops_{};
};

}  // namespace millpond::detail

#pragma once

#include "core/address.hpp"
#include "core/relaxed.hpp"

#include <millpond/core/share_count.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace millpond::detail {

/// Every range begins and ends on a multiple of this.
inline constexpr std::size_t granule = default_alignment;

/// Names the `free_ranges` that a range is in.
using holder_tag = std::uint32_t;
inline constexpr holder_tag no_holder = 0;

/// A run of addresses, live or free, chained to its neighbours.
///
/// Neighbours may have different owners, each under its own lock. An owner writes its ranges, and
/// the `before` and `holder_before` of the range after each; of that one it reads only `holder`. To
/// find its own tag on either side proves that the neighbour is its own, and so that it cannot
/// change. A split or a join keeps the left record, so `after` is always safe to follow.
struct alignas(cache_line) range {
  address begin = 0;
  relaxed<range*> before;  ///< Null at the start of a region.
  /// Not beside `begin`, or compilers read both at once, which stalls after a write to one.
  std::size_t size = 0;
  range* after = nullptr;
  range* next = nullptr;  ///< In whichever list or table has it.
  union {
    range** link = nullptr;     ///< While free: what points to it in its bin.
    std::size_t requested;      ///< While live.
    range* next_in_quick_list;  ///< While in a quick list.
  };
  relaxed<holder_tag> holder;
  relaxed<holder_tag>
      holder_before;  ///< A copy of `before->holder`, which saves reading that record.
  std::uint16_t bin = 0;
  std::uint8_t zone = 0;
  bool has_dependencies = false;  ///< While live: whether its free must be deferred.
  bool is_in_quick_list =
      false;  ///< Freed, but still in the table of live blocks: see `quick_lists`.

  void set_holder(holder_tag tag) noexcept {
    holder = tag;
    after->holder_before = tag;
  }
  [[nodiscard]] address end() const noexcept { return begin + size; }
  [[nodiscard]] byte_range span() const noexcept { return {begin, end()}; }
  [[nodiscard]] bool fits(std::size_t bytes, std::size_t alignment) const noexcept {
    return align_up(begin, alignment) + bytes <= end();
  }
};

/// Cuts `whole`, which no one holds, down to `size`, and describes the rest in `rest`, an unused
/// record.
inline range& split(range& whole, std::size_t size, range& rest) noexcept {
  rest.begin = whole.begin + size;
  rest.size = whole.size - size;
  rest.zone = whole.zone;
  rest.before = &whole;
  rest.holder_before = no_holder;
  rest.after = whole.after;
  whole.after->before = &rest;
  whole.after = &rest;
  whole.size = size;
  return rest;
}

/// Extends `left` over the range after it, and returns that one's record, now unused.
[[nodiscard]] inline range& join_next(range& left) noexcept {
  range& right = *left.after;
  left.size += right.size;
  left.after = right.after;
  left.after->before = &left;
  return right;
}

/// Ranges that no one may merge with or allocate from, chained through `next`.
class range_list {
 public:
  range_list() = default;
  range_list(range_list&& other) noexcept
      : first_{std::exchange(other.first_, nullptr)},
        bytes_{std::exchange(other.bytes_, 0)},
        count_{std::exchange(other.count_, 0)} {}
  range_list& operator=(range_list&& other) noexcept {
    std::swap(first_, other.first_);
    std::swap(bytes_, other.bytes_);
    std::swap(count_, other.count_);
    return *this;
  }
  ~range_list() = default;

  void push(range& added) noexcept {
    added.next = std::exchange(first_, &added);
    bytes_ += added.size;
    ++count_;
  }
  /// Null when empty.
  [[nodiscard]] range* pop() noexcept {
    if (first_ == nullptr) return nullptr;
    bytes_ -= first_->size;
    --count_;
    return std::exchange(first_, first_->next);
  }
  void add_all(range_list& other) noexcept {
    if (empty()) std::swap(*this, other);
    while (range* const each = other.pop()) push(*each);
  }

  [[nodiscard]] range const* first() const noexcept { return first_; }
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t count() const noexcept { return count_; }

 private:
  range* first_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t count_ = 0;
};

}  // namespace millpond::detail

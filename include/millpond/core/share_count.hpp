#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace millpond::detail {

inline constexpr std::size_t cache_line = 64;
inline constexpr std::uint32_t thread_slot_count = 32;

/// A number below `thread_slot_count` that few other threads have.
[[nodiscard]] std::uint32_t thread_slot() noexcept;

/// A reference count that avoids contention on one cache line. Lasting owners count
/// in `shared_slot`, brief ones in their `thread_slot()`. When the last lasting owner goes, the
/// thread slots close, and everything counts in the shared one from then on.
class share_count {
 public:
  static constexpr std::uint32_t shared_slot = thread_slot_count;

  /// The caller must already be, or borrow from, an owner.
  void add(std::uint32_t slot) noexcept {
    if (slot == shared_slot || slots_[slot].count.fetch_add(1, std::memory_order_relaxed) < 0) {
      shared_.fetch_add(1, std::memory_order_relaxed);
    }
  }

  /// Returns whether that was the last owner. `slot` is the one given to `add`.
  [[nodiscard]] bool remove(std::uint32_t slot) noexcept {
    if (slot != shared_slot && slots_[slot].count.fetch_sub(1, std::memory_order_acq_rel) > 0) {
      return false;
    }
    return remove_shared();
  }

 private:
  // Added to the shared count in the first two phases, so that it reaches zero only in the third.
  static constexpr std::int64_t open = std::int64_t{1} << 61;
  static constexpr std::int64_t closing = open / 2;

  struct alignas(cache_line) padded_count {
    std::atomic<std::int64_t> count{0};  // far below zero once closed
  };

  [[nodiscard]] bool remove_shared() noexcept;

  std::array<padded_count, thread_slot_count> slots_;
  std::atomic<std::int64_t> shared_{open + 1};
};

}  // namespace millpond::detail

#endif

#pragma once

#include <c10/core/Allocator.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace millpond::torch_shim {

/// One of PyTorch's statistics, kept with one atomic instruction for each change.
class tally {
 public:
  void add(std::size_t amount) noexcept {
    auto const more = static_cast<std::int64_t>(amount);
    std::int64_t const added = added_ += more;
    std::int64_t const now = added - removed_;
    std::int64_t peak = peak_;
    while (now > peak && !peak_.compare_exchange_weak(peak, now)) {
    }
  }
  void remove(std::size_t amount) noexcept { removed_ += static_cast<std::int64_t>(amount); }

  [[nodiscard]] std::int64_t current() const noexcept {
    std::int64_t const removed = removed_;
    return added_ - removed;
  }
  [[nodiscard]] c10::CachingAllocator::Stat read() const noexcept {
    return {.current = current(),
            .peak = peak_,
            .allocated = added_ - added_at_reset_,
            .freed = removed_ - removed_at_reset_};
  }

  void reset_peak() noexcept { peak_ = current(); }
  void reset_totals() noexcept {
    added_at_reset_ = added_.load();
    removed_at_reset_ = removed_.load();
  }

 private:
  std::atomic<std::int64_t> added_{0};
  std::atomic<std::int64_t> removed_{0};
  std::atomic<std::int64_t> peak_{0};
  std::atomic<std::int64_t> added_at_reset_{0};
  std::atomic<std::int64_t> removed_at_reset_{0};
};

}  // namespace millpond::torch_shim

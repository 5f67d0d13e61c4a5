#pragma once

#include "core/spin_lock.hpp"

#include <atomic>

namespace millpond::detail {

/// A spin lock that one thread takes with no atomic instruction, once it has taken it many times in
/// a row. Any other thread then ends that bias with `membarrier`, which costs microseconds, and the
/// first must earn it again. Where the kernel refuses that call, there is no bias.
class biased_lock {
 public:
  biased_lock() noexcept;

  void lock() noexcept {
    void const* const self = __builtin_thread_pointer();
    if (biased_to_.load(std::memory_order_relaxed) == self) [[likely]] {
      is_held_by_bias_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // `end_bias` makes this a full fence
      if (biased_to_.load(std::memory_order_acquire) == self) [[likely]] {
        return;
      }
      is_held_by_bias_.store(false, std::memory_order_release);
    }
    plain_.lock();
    if (last_holder_ != self || --turns_until_bias_ == 0) [[unlikely]] {
      change_bias();
    }
    is_held_plainly_ = true;
  }

  void unlock() noexcept {
    if (!is_held_plainly_) [[likely]] {
      is_held_by_bias_.store(false, std::memory_order_release);
    } else {
      is_held_plainly_ = false;
      plain_.unlock();
    }
  }

 private:
  /// For a new holder, or one that has had its turns.
  void change_bias() noexcept;
  void end_bias() noexcept;

  std::atomic<void const*> biased_to_{nullptr};
  std::atomic<bool> is_held_by_bias_{false};
  spin_lock plain_;
  // Whoever holds `plain_` writes the rest.
  bool is_held_plainly_ = false;
  unsigned turns_until_bias_ = 0;
  void const* last_holder_ = nullptr;
  /// Only ever one: a thread that has just lost the bias may still write `is_held_by_bias_`.
  void const* favoured_ = nullptr;
};

}  // namespace millpond::detail

#pragma once

#include <atomic>

namespace millpond::detail {

/// A value that one thread at a time writes, under some lock, and that others may read without it.
/// It costs what a plain variable does.
template <class T>
class relaxed {
 public:
  constexpr relaxed(T value = {}) noexcept : value_{value} {}

  operator T() const noexcept { return value_.load(std::memory_order_relaxed); }
  relaxed& operator=(T value) noexcept {
    value_.store(value, std::memory_order_relaxed);
    return *this;
  }
  relaxed& operator+=(T change) noexcept { return *this = *this + change; }
  relaxed& operator-=(T change) noexcept { return *this = *this - change; }

 private:
  std::atomic<T> value_;
};

}  // namespace millpond::detail

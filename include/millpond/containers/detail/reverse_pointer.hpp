#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/host_device.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>  // for the iterator tag: <iterator> takes longer to compile than the containers

namespace millpond::detail {

/// `std::reverse_iterator<T*>`, but callable in a kernel.
template <class T>
class reverse_pointer {
  using self = reverse_pointer;

 public:
  using iterator_category = std::random_access_iterator_tag;
  using iterator_type = T*;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  reverse_pointer() = default;
  MILLPOND_HOST_DEVICE explicit reverse_pointer(T* base) noexcept : base_{base} {}
  template <class Mutable>
    requires std::is_same_v<Mutable const, T>
  MILLPOND_HOST_DEVICE reverse_pointer(reverse_pointer<Mutable> other) noexcept
      : base_{other.base()} {}

  [[nodiscard]] MILLPOND_HOST_DEVICE T* base() const noexcept { return base_; }
  MILLPOND_HOST_DEVICE T& operator*() const { return *(base_ - 1); }
  MILLPOND_HOST_DEVICE T* operator->() const { return base_ - 1; }
  MILLPOND_HOST_DEVICE T& operator[](std::ptrdiff_t n) const { return *(*this + n); }

  MILLPOND_HOST_DEVICE self& operator+=(std::ptrdiff_t n) { return *this = *this + n; }
  MILLPOND_HOST_DEVICE self& operator-=(std::ptrdiff_t n) { return *this = *this - n; }
  MILLPOND_HOST_DEVICE self& operator++() { return *this += 1; }
  MILLPOND_HOST_DEVICE self& operator--() { return *this -= 1; }
  MILLPOND_HOST_DEVICE self operator++(int) { return self{base_--}; }
  MILLPOND_HOST_DEVICE self operator--(int) { return self{base_++}; }

  friend MILLPOND_HOST_DEVICE self operator+(self at, std::ptrdiff_t n) {
    return self{at.base_ - n};
  }
  friend MILLPOND_HOST_DEVICE self operator+(std::ptrdiff_t n, self at) { return at + n; }
  friend MILLPOND_HOST_DEVICE self operator-(self at, std::ptrdiff_t n) { return at + -n; }
  friend MILLPOND_HOST_DEVICE std::ptrdiff_t operator-(self a, self b) { return b.base_ - a.base_; }

  friend MILLPOND_HOST_DEVICE bool operator==(self a, self b) { return a.base_ == b.base_; }
  friend MILLPOND_HOST_DEVICE bool operator<(self a, self b) { return b.base_ < a.base_; }
  friend MILLPOND_HOST_DEVICE bool operator>(self a, self b) { return b < a; }
  friend MILLPOND_HOST_DEVICE bool operator<=(self a, self b) { return !(b < a); }
  friend MILLPOND_HOST_DEVICE bool operator>=(self a, self b) { return !(a < b); }

 private:
  T* base_ = nullptr;
};

}  // namespace millpond::detail

#endif

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

namespace millpond::detail {

/// A vector that grows by `realloc`, which remaps a large block's pages. `std::vector` would hold
/// two copies of a long log each time it grew.
template <class T>
  requires std::is_trivially_copyable_v<T>
class growing_array {
 public:
  growing_array() = default;
  growing_array(growing_array&& other) noexcept { swap(other); }
  growing_array& operator=(growing_array&& other) noexcept {
    swap(other);
    return *this;
  }
  ~growing_array() { std::free(items_); }

  void push_back(T const& item) {
    if (size_ == capacity_) [[unlikely]] {
      grow();
    }
    items_[size_++] = item;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] T const* begin() const noexcept { return items_; }
  [[nodiscard]] T const* end() const noexcept { return items_ + size_; }
  [[nodiscard]] T const& back() const noexcept { return items_[size_ - 1]; }
  T const& operator[](std::size_t index) const noexcept { return items_[index]; }

 private:
  void swap(growing_array& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  void grow() {
    std::size_t const capacity = std::max<std::size_t>(1024, capacity_ * 2);
    void* const items = std::realloc(items_, capacity * sizeof(T));
    if (items == nullptr) throw std::bad_alloc{};
    items_ = static_cast<T*>(items);
    capacity_ = capacity;
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace millpond::detail

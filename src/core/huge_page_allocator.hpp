#pragma once

#include <millpond/core/units.hpp>

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <vector>

namespace millpond::detail {

inline constexpr std::size_t huge_page = 2_MiB;

/// Asks for huge host pages behind a large array. In one that is read at random, the TLB miss
/// otherwise costs more than the read.
template <class T>
struct huge_page_allocator {
  using value_type = T;

  [[nodiscard]] T* allocate(std::size_t count) const {
    void* const memory = ::operator new(count * sizeof(T), alignment_for(count));
    if (is_large(count)) ::madvise(memory, count * sizeof(T), MADV_HUGEPAGE);  // only a hint
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) const noexcept {
    ::operator delete(memory, alignment_for(count));
  }

  friend bool operator==(huge_page_allocator, huge_page_allocator) = default;

 private:
  [[nodiscard]] static bool is_large(std::size_t count) noexcept {
    return count * sizeof(T) >= huge_page;
  }
  [[nodiscard]] static std::align_val_t alignment_for(std::size_t count) noexcept {
    return std::align_val_t{is_large(count) ? huge_page : alignof(T)};
  }
};

template <class T>
using huge_page_vector = std::vector<T, huge_page_allocator<T>>;

}  // namespace millpond::detail

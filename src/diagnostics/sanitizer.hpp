#pragma once

#include "core/address.hpp"
#include "core/non_copyable.hpp"

#include <cstddef>

namespace millpond::detail {

/// Tells a memory checker which parts of a large allocation, a heap, a kernel may touch.
class memory_checker : non_copyable {
 public:
  using heap_handle = void*;

  virtual ~memory_checker() = default;

  /// None of it may be touched until it is in a region.
  [[nodiscard]] virtual heap_handle add_heap(int device, address begin,
                                             std::size_t bytes) noexcept = 0;
  /// It has no regions.
  virtual void remove_heap(int device, heap_handle heap) noexcept = 0;
  /// It overlaps no other.
  virtual void add_region(int device, heap_handle heap, address begin,
                          std::size_t bytes) noexcept = 0;
  virtual void remove_region(int device, address begin) noexcept = 0;
};

/// compute-sanitizer, if the process runs under it on a GPU, and otherwise null.
[[nodiscard]] memory_checker* attached_sanitizer();

}  // namespace millpond::detail

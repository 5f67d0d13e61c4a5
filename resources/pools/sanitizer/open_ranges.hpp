#pragma once

#include "core/address.hpp"
#include "diagnostics/sanitizer.hpp"

#include <cstddef>
#include <map>
#include <mutex>

namespace millpond::detail {

/// The bytes of a pool's chunks that kernels may touch, kept in step with a `memory_checker`.
/// Thread-safe. Each range lies within one chunk.
class open_ranges {
 public:
  open_ranges(memory_checker& checker, int device) noexcept : checker_{checker}, device_{device} {}

  void add_chunk(address begin, std::size_t bytes);
  void remove_chunk(address begin, std::size_t bytes);

  /// In these two, any part of the range may be open already.
  void open(address begin, std::size_t bytes);
  void close(address begin, std::size_t bytes);

 private:
  /// Removes the regions that overlap a range, and returns the span of them and it.
  byte_range remove_overlapping(byte_range range);
  void add(byte_range region);

  memory_checker& checker_;
  int device_;
  std::mutex mutex_;
  std::map<address, memory_checker::heap_handle> chunks_;
  std::map<address, address> regions_;  // the end of each, by its beginning
};

}  // namespace millpond::detail

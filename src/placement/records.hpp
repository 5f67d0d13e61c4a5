#pragma once

#include "core/huge_page_allocator.hpp"
#include "placement/range.hpp"

#include <cstddef>
#include <utility>
#include <vector>

namespace millpond::detail {

/// Unused records, at hand so that a split needs no host allocation.
class record_list {
 public:
  void put(range& record) noexcept {
    record.next = std::exchange(top_, &record);
    count_ += 1;
  }
  /// There is one.
  [[nodiscard]] range& take() noexcept {
    count_ -= 1;
    return *std::exchange(top_, top_->next);
  }
  [[nodiscard]] std::size_t count() const noexcept { return count_; }

 private:
  range* top_ = nullptr;
  relaxed<std::size_t> count_;
};

/// Owns every record of a pool, and frees them only with itself.
class record_store : public record_list {
 public:
  /// Makes `count()` at least `wanted`.
  void reserve(std::size_t wanted);
  [[nodiscard]] range& make() {
    reserve(1);
    return take();
  }
  /// Brings the count of `other` up to `wanted`.
  void top_up(record_list& other, std::size_t wanted);

  /// A chain of one range, and an end marker that belongs to no one.
  [[nodiscard]] range& make_region(address begin, std::size_t size, unsigned zone);
  /// Takes back the records of a region that is one range again.
  void drop_region(range& whole) noexcept;

 private:
  std::vector<huge_page_vector<range>> slabs_;
};

/// Throws `std::logic_error` unless the chain from `first` covers `size` bytes with no gap.
void validate_region(range const& first, std::size_t size);

}  // namespace millpond::detail

#pragma once

#include "core/huge_page_allocator.hpp"
#include "placement/range.hpp"

#include <cstddef>
#include <utility>

namespace millpond::detail {

/// Live ranges by address. They chain through their own records, so that adding one cannot fail.
class live_blocks {
 public:
  live_blocks();

  void add(range& block) noexcept {
    block.next = std::exchange(buckets_[bucket_of(block.begin)], &block);
    --room_;
  }

  /// What points to the block at `begin`; it holds null if there is none.
  [[nodiscard]] range*& find(address begin) noexcept {
    range** link = &buckets_[bucket_of(begin)];
    while (*link != nullptr && (*link)->begin != begin) link = &(*link)->next;
    return *link;
  }
  /// Starts to fetch what `find` or `add` will read.
  void prefetch(address begin) const noexcept { __builtin_prefetch(&buckets_[bucket_of(begin)]); }
  /// Takes what `find` returned.
  range& remove(range*& found) noexcept {
    ++room_;
    return *std::exchange(found, found->next);
  }

  /// Whether chains grow long unless `make_room` is called.
  [[nodiscard]] bool is_crowded() const noexcept { return room_ <= 0; }
  void make_room();

  template <class Visit>
  void visit(Visit visit) const {
    for (range const* each : buckets_) {
      for (; each != nullptr; each = each->next) visit(*each);
    }
  }

 private:
  [[nodiscard]] std::size_t bucket_of(address begin) const noexcept {
    return address_hash(begin / granule, 64 - shift_);
  }
  void resize(std::size_t bucket_count);

  huge_page_vector<range*> buckets_;
  unsigned shift_ = 0;
  std::ptrdiff_t room_ = 0;
};

}  // namespace millpond::detail

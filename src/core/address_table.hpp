#pragma once

#include "core/address.hpp"
#include "core/hash.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace millpond::detail {

/// A hash table by address, with linear probing. Unlike Abseil's flat maps, it is unchanged by an
/// insertion that throws `std::bad_alloc`. Off the hot paths, use the standard library's maps.
template <class Value>
class address_table {
 public:
  /// After this, the next insertion cannot fail.
  void make_room() {
    if (2 * size_ >= mask_) [[unlikely]] {
      grow();
    }
  }

  /// `key` is not `no_key`.
  void insert_or_assign(address key, Value const& value) {
    make_room();
    slot& found = slots_[probe(key)];
    if (found.key == no_key) ++size_;
    found = {key, value};
  }

  /// Null if there is none. Valid until the table changes.
  [[nodiscard]] Value const* find(address key) const noexcept {
    if (empty()) return nullptr;
    slot const& found = slots_[probe(key)];
    return found.key != no_key ? &found.value : nullptr;
  }

  /// `key` is in the table. Later entries shift back into the gap, so there are no tombstones.
  void erase(address key) noexcept {
    std::size_t gap = probe(key);
    for (std::size_t at = next(gap); slots_[at].key != no_key; at = next(at)) {
      if (((at - home(slots_[at].key)) & mask_) < ((at - gap) & mask_)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap].key = no_key;
    --size_;
  }

  /// Calls `visit(value)` on each.
  template <class Visit>
  void for_each(Visit visit) const {
    for (slot const& each : slots_) {
      if (each.key != no_key) visit(each.value);
    }
  }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  static constexpr address no_key = ~address{0};

 private:
  struct slot {
    address key = no_key;
    Value value{};
  };

  [[nodiscard]] std::size_t home(address key) const noexcept { return hash_of(key) & mask_; }
  [[nodiscard]] std::size_t next(std::size_t at) const noexcept { return (at + 1) & mask_; }

  /// The slot that holds `key`, or else the empty one where it belongs.
  [[nodiscard]] std::size_t probe(address key) const noexcept {
    std::size_t at = home(key);
    while (slots_[at].key != key && slots_[at].key != no_key) at = next(at);
    return at;
  }

  [[gnu::noinline]] void grow() {
    std::vector<slot> other(std::max<std::size_t>(2 * slots_.size(), 16));
    slots_.swap(other);
    mask_ = slots_.size() - 1;
    for (slot const& each : other) {
      if (each.key != no_key) slots_[probe(each.key)] = each;
    }
  }

  std::vector<slot> slots_;  // a power of two, at most half full
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
};

}  // namespace millpond::detail

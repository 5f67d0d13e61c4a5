#pragma once

#include "core/address.hpp"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace millpond::detail {

/// A value for each byte that has one, at a cost that does not depend on the length of a range.
template <class Value>
class range_map {
 public:
  void assign(byte_range range, Value value) {
    erase(range);
    runs_.emplace(range.end, run{range.begin, std::move(value)});
  }

  void erase(byte_range range) {
    if (runs_.empty()) return;
    split_at(range.begin);
    split_at(range.end);
    runs_.erase(runs_.upper_bound(range.begin), runs_.upper_bound(range.end));
  }

  /// Calls `visitor(part, value)` for each part of the range in order, with null for a gap.
  template <class Visitor>
  void visit(byte_range range, Visitor visitor) const {
    std::uint64_t at = range.begin;
    for (auto next = runs_.upper_bound(at); at < range.end; ++next) {
      if (next == runs_.end() || next->second.begin >= range.end) {
        visitor(byte_range{at, range.end}, static_cast<Value const*>(nullptr));
        return;
      }
      std::uint64_t const begin = std::max(at, next->second.begin);
      if (at < begin) visitor(byte_range{at, begin}, static_cast<Value const*>(nullptr));
      at = std::min(next->first, range.end);
      visitor(byte_range{begin, at}, &next->second.value);
    }
  }

  /// Calls `change(value)` for each part of the range. A gap gets a default value first.
  template <class Change>
  void update(byte_range range, Change change) {
    split_at(range.begin);
    split_at(range.end);
    for (std::uint64_t at = range.begin; at < range.end;) {
      auto next = runs_.upper_bound(at);
      if (next == runs_.end() || next->second.begin > at) {
        std::uint64_t const end =
            next == runs_.end() ? range.end : std::min(next->second.begin, range.end);
        next = runs_.emplace(end, run{at, Value{}}).first;
      }
      change(next->second.value);
      at = next->first;
    }
  }

 private:
  struct run {
    std::uint64_t begin;
    Value value;
  };

  void split_at(std::uint64_t at) {
    auto const found = runs_.upper_bound(at);
    if (found == runs_.end() || found->second.begin >= at) return;
    run front = found->second;
    found->second.begin = at;
    runs_.emplace(at, std::move(front));
  }

  absl::btree_map<std::uint64_t, run> runs_;  // by end
};

}  // namespace millpond::detail

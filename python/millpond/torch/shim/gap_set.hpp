#pragma once

#include <c10/util/Exception.h>

#include <cstddef>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace millpond::torch_shim {

/// The unused parts of some separate pieces of memory.
class gap_set {
 public:
  using bytes = std::span<std::byte>;

  /// `gap` merges with its neighbours inside `piece`.
  void add(bytes gap, bytes piece) {
    std::byte* begin = gap.data();
    std::byte* end = begin + gap.size();
    if (auto const next = ends_.find(end);
        next != ends_.end() && end != piece.data() + piece.size()) {
      end = next->second;
      erase(next);
    }
    if (auto const after = ends_.lower_bound(begin);
        begin != piece.data() && after != ends_.begin() && std::prev(after)->second == begin) {
      begin = std::prev(after)->first;
      erase(std::prev(after));
    }
    insert(begin, end);
  }

  /// The start of the smallest gap that fits, or null.
  [[nodiscard]] std::byte* find(std::size_t size) const {
    auto const fit = by_size_.lower_bound({size, nullptr});
    return fit != by_size_.end() ? fit->second : nullptr;
  }

  void remove(bytes part) {
    auto const after = ends_.upper_bound(part.data());
    std::byte* const part_end = part.data() + part.size();
    TORCH_CHECK(after != ends_.begin() && part_end <= std::prev(after)->second,
                "a checkpoint of a graph's pool names memory that is in use");
    auto const [begin, end] = *std::prev(after);
    erase(std::prev(after));
    insert(begin, part.data());
    insert(part_end, end);
  }

 private:
  using gap_map = std::map<std::byte*, std::byte*>;

  void insert(std::byte* begin, std::byte* end) {
    if (begin == end) return;
    ends_.emplace(begin, end);
    by_size_.emplace(end - begin, begin);
  }
  void erase(gap_map::iterator gap) {
    by_size_.erase({gap->second - gap->first, gap->first});
    ends_.erase(gap);
  }

  gap_map ends_;
  std::set<std::pair<std::size_t, std::byte*>> by_size_;
};

}  // namespace millpond::torch_shim

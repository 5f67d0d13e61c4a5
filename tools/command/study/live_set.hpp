#pragma once

#include "command/loaded_log.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace millpond::command {

struct tally {
  std::size_t count = 0;
  std::size_t bytes = 0;

  void add(std::size_t size) noexcept {
    ++count;
    bytes += size;
  }
};

struct library_share {
  std::uint32_t frame = 0;
  tally total;
};

/// Live blocks of one site. Those of no site are grouped by size.
struct holder {
  tally total;
  std::size_t first_step = 0;
  std::size_t largest_step = 0;
  bool has_one_size = true;
  bool has_one_stream = true;
  bool has_one_label = true;
  std::vector<library_share> libraries;  ///< The few that hold most.
};

struct live_set {
  tally total;
  std::size_t holder_count = 0;
  std::vector<holder> largest;
};

/// What is live after the first `done` steps, with its `top` largest holders.
[[nodiscard]] live_set survey(loaded_log const& log, std::size_t done, std::size_t top);

template <class Item, class Key>
void keep_largest(std::vector<Item>& items, std::size_t top, Key key) {
  auto const end = items.begin() + static_cast<std::ptrdiff_t>(std::min(top, items.size()));
  std::ranges::partial_sort(items, end, std::greater{}, key);
  items.erase(end, items.end());
}

}  // namespace millpond::command

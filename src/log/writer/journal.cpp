#include "log/writer/journal.hpp"

#include <span>

namespace millpond::detail {

journal::journal() {
  std::int64_t last = now();
  for (int trial = 0; trial < 16; ++trial) {
    std::int64_t const next = now();
    is_clock_coarse_ = is_clock_coarse_ || next == last;
    last = next;
  }
}

void journal::take(runs& storage, std::vector<logged_call const*>& in_order) {
  std::array<std::span<logged_call const>, thread_slot_count> heads;
  std::size_t count = 0;
  // With every shard locked, no call can be taken ahead of one that happened before it.
  shards_.with_all([&](shard& /*own*/, auto all) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      storage[index].clear();
      storage[index].swap(all[index]->calls);
      if (!storage[index].empty()) heads[count++] = storage[index];
    }
  });

  in_order.clear();
  while (count != 0) {
    std::size_t first = 0;
    std::int64_t earliest = heads[0].front().stamp;
    for (std::size_t index = 1; index < count; ++index) {
      std::int64_t const stamp = heads[index].front().stamp;
      first = stamp < earliest ? index : first;
      earliest = stamp < earliest ? stamp : earliest;
    }
    in_order.push_back(heads[first].data());
    heads[first] = heads[first].size() > 1 ? heads[first].subspan(1) : heads[--count];
  }
}

}  // namespace millpond::detail

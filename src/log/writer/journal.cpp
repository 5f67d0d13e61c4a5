#include "log/writer/journal.hpp"

#include <bit>
#include <span>

namespace millpond::detail {
namespace {

template <class Visit>
void for_each_bit(std::uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<std::size_t>(std::countr_zero(bits)));
}

}  // namespace

journal::journal() {
  std::int64_t last = now();
  for (int trial = 0; trial < 16; ++trial) {
    std::int64_t const next = now();
    is_clock_coarse_ = is_clock_coarse_ || next == last;
    last = next;
  }
}

void journal::take(runs& storage, std::vector<logged_call const*>& in_order) {
  // All lanes at one instant: a call that is taken has all its causes taken with it, or before.
  std::uint32_t held = 0;
  for (std::uint32_t used = used_lanes_.load(); used != held; used = used_lanes_.load()) {
    for_each_bit(used & ~held, [&](std::size_t index) { lanes_[index].lock.lock(); });
    held = used;
  }
  std::array<std::span<logged_call const>, thread_slot_count> heads;
  std::size_t count = 0;
  for_each_bit(held, [&](std::size_t index) {
    storage[index].clear();
    storage[index].swap(lanes_[index].calls);
    lanes_[index].lock.unlock();
    if (!storage[index].empty()) heads[count++] = storage[index];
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

#include "core/forks.hpp"

#include <millpond/core/share_count.hpp>

namespace millpond::detail {

std::uint32_t thread_slot() noexcept {
  static std::atomic<std::uint32_t> threads_seen{0};
  thread_local std::uint32_t slot = thread_slot_count;
  if (slot == thread_slot_count) [[unlikely]] {
    slot = threads_seen.fetch_add(1, std::memory_order_relaxed) % thread_slot_count;
  }
  return slot;
}

bool share_count::remove_shared() noexcept {
  if (is_forked_child.load(std::memory_order_relaxed)) return false;  // a destructor could hang
  // One atomic step drops the last lasting owner and starts the closing, so only one thread closes.
  std::int64_t seen = shared_.load(std::memory_order_relaxed);
  while (!shared_.compare_exchange_weak(seen, seen == open + 1 ? closing : seen - 1,
                                        std::memory_order_acq_rel)) {
  }
  if (seen != open + 1) return seen == 1;

  std::int64_t change = -closing;
  for (padded_count& slot : slots_) change += slot.count.exchange(-open, std::memory_order_acq_rel);
  return shared_.fetch_add(change, std::memory_order_acq_rel) + change == 0;
}

}  // namespace millpond::detail

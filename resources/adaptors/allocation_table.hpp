#pragma once

#include "core/hash_map.hpp"
#include "core/spin_lock.hpp"

#include <millpond/core/share_count.hpp>
#include <millpond/diagnostics/leak_report.hpp>

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <optional>

namespace millpond::detail {

/// Live blocks by address. Each is kept in the shard of the thread that allocated it, so threads
/// that free their own blocks share no cache line, as they would if the address chose the shard.
class allocation_table {
 public:
  void add(tracked_allocation const& allocation) {
    std::uint32_t const slot = thread_slot();
    if (std::uint32_t const bit = 1U << slot; (used_.load(std::memory_order_relaxed) & bit) == 0) {
      used_.fetch_or(bit, std::memory_order_relaxed);
    }
    shard& own = shards_[slot];
    std::scoped_lock const lock{own.lock};
    own.blocks.insert_or_assign(allocation.block, allocation);
  }

  /// After this, the calling thread's next `add` needs no host memory.
  void make_room() {
    shard& own = shards_[thread_slot()];
    std::scoped_lock const lock{own.lock};
    own.blocks.make_room();
  }

  /// Moves the record to `taken`, unless no block has that address and size.
  [[nodiscard]] bool take(void* block, std::size_t bytes, tracked_allocation& taken) noexcept {
    std::uint32_t const slot = thread_slot();
    return shards_[slot].take(block, bytes, taken) || take_from_others(slot, block, bytes, taken);
  }

  [[nodiscard]] std::optional<std::size_t> bytes_at(void* block) noexcept {
    for (shard& each : shards_) {
      std::scoped_lock const lock{each.lock};
      if (auto const at = each.blocks.find(block); at != each.blocks.end()) return at->second.bytes;
    }
    return std::nullopt;
  }

  /// Shows the table at one moment, with all of it locked.
  template <class Visit>
  void for_each(Visit visit) {
    std::array<std::unique_lock<spin_lock>, thread_slot_count> locks;
    for (std::size_t slot = 0; slot < locks.size(); ++slot) {
      locks[slot] = std::unique_lock{shards_[slot].lock};
    }
    for (shard const& each : shards_) {
      for (auto const& [block, allocation] : each.blocks) visit(allocation);
    }
  }

 private:
  struct alignas(2 * cache_line) shard {
    bool take(void* block, std::size_t bytes, tracked_allocation& taken) noexcept {
      std::scoped_lock const held{lock};
      auto const at = blocks.find(block);
      if (at == blocks.end() || at->second.bytes != bytes) return false;
      taken = at->second;
      blocks.erase(at);
      return true;
    }

    spin_lock lock;
    /// The shard in which this one's thread last found another's block.
    std::atomic<std::uint32_t> last_producer{0};
    hash_map<void*, tracked_allocation> blocks;
  };

  [[gnu::noinline]] bool take_from_others(std::uint32_t slot, void* block, std::size_t bytes,
                                          tracked_allocation& taken) noexcept {
    std::atomic<std::uint32_t>& last_producer = shards_[slot].last_producer;
    std::uint32_t const first = last_producer.load(std::memory_order_relaxed);
    std::uint32_t const others = used_.load(std::memory_order_relaxed) & ~(1U << slot);
    for (std::uint32_t left = std::rotr(others, static_cast<int>(first)); left != 0;
         left &= left - 1) {
      std::uint32_t const other = (first + std::countr_zero(left)) % thread_slot_count;
      if (shards_[other].take(block, bytes, taken)) {
        last_producer.store(other, std::memory_order_relaxed);
        return true;
      }
    }
    return false;
  }

  static_assert(thread_slot_count == 32, "used_ has a bit for each shard");
  std::atomic<std::uint32_t> used_{0};
  std::array<shard, thread_slot_count> shards_;
};

}  // namespace millpond::detail

#pragma once

#include "core/address_table.hpp"
#include "core/hash.hpp"
#include "core/relaxed.hpp"
#include "core/spin_lock.hpp"

#include <millpond/core/share_count.hpp>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <optional>

namespace millpond::detail {

enum class shard_by : std::uint8_t {
  /// For a few of a layer's blocks. Asking about any other block reads only one shard.
  block,
  /// For all of a layer's blocks. Threads that free their own share no cache line.
  allocating_thread,
};

/// A thread-safe map from a live block to its size and a note. A search takes no lock on a shard
/// that is empty.
template <class Note, shard_by Sharding = shard_by::block>
class block_map {
 public:
  struct entry {
    std::size_t bytes;
    Note note;
  };

  /// If this throws, nothing has changed.
  void add(void* block, entry const& added) {
    shard& home = shards_[home_of(block)];
    std::scoped_lock const lock{home.lock};
    home.entries.insert_or_assign(address_of(block), added);
    home.is_empty = false;
  }

  /// After this, the calling thread's next `add` needs no host memory.
  void make_room()
    requires(Sharding == shard_by::allocating_thread)
  {
    shard& home = shards_[thread_slot()];
    std::scoped_lock const lock{home.lock};
    home.entries.make_room();
  }

  [[nodiscard]] std::optional<entry> find(void* block) noexcept { return take(block, 0); }

  /// Finds the entry, and removes it if it has that size.
  [[nodiscard]] std::optional<entry> take(void* block, std::size_t bytes) noexcept {
    shard& home = shards_[home_of(block)];
    std::optional<entry> found;
    if (!home.take(block, bytes, found) && Sharding == shard_by::allocating_thread) {
      take_from_any(home, block, bytes, found);
    }
    return found;
  }

  /// Calls `visit(entry)` on each, with every shard locked.
  template <class Visit>
  void for_each(Visit visit) {
    std::array<std::unique_lock<spin_lock>, shard_count> locks;
    for (std::uint32_t index = 0; index < shard_count; ++index) {
      locks[index] = std::unique_lock{shards_[index].lock};
    }
    for (shard const& each : shards_) each.entries.for_each(visit);
  }

 private:
  static constexpr std::uint32_t shard_count = thread_slot_count;

  // Processors fetch cache lines in pairs.
  struct alignas(2 * cache_line) shard {
    /// Sets `found` if the address is here, and returns whether it removed the entry.
    bool take(void* block, std::size_t bytes, std::optional<entry>& found) noexcept {
      if (is_empty) return false;
      std::scoped_lock const held{lock};
      entry const* const at = entries.find(address_of(block));
      if (at == nullptr) return false;
      found = *at;
      if (at->bytes != bytes) return false;
      entries.erase(address_of(block));
      is_empty = entries.empty();
      return true;
    }

    spin_lock lock;
    relaxed<bool> is_empty{true};
    /// The shard in which this one's thread last found another thread's block.
    std::atomic<std::uint32_t> last_producer{0};
    address_table<entry> entries;
  };

  [[nodiscard]] static std::uint32_t home_of(void* block) noexcept {
    if constexpr (Sharding == shard_by::allocating_thread) return thread_slot();
    // The table uses the hash's low bits.
    return std::rotl(hash_of(address_of(block)), 8) % shard_count;
  }

  [[gnu::noinline]] void take_from_any(shard& home, void* block, std::size_t bytes,
                                       std::optional<entry>& found) noexcept {
    std::uint32_t const first = home.last_producer.load(std::memory_order_relaxed);
    for (std::uint32_t step = 0; step < shard_count; ++step) {
      std::uint32_t const index = (first + step) % shard_count;
      if (shards_[index].take(block, bytes, found)) {
        home.last_producer.store(index, std::memory_order_relaxed);
        return;
      }
    }
  }

  std::array<shard, shard_count> shards_;
};

}  // namespace millpond::detail

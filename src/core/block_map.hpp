#pragma once

#include "core/hash_map.hpp"
#include "core/spin_lock.hpp"

#include <millpond/core/share_count.hpp>

#include <absl/hash/hash.h>

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <optional>

namespace millpond::detail {

/// The few blocks that a layer treats differently from the rest, with a note on each. While it
/// holds none, asking about a block writes nothing and takes no lock.
template <class Note>
class block_map {
 public:
  struct entry {
    std::size_t bytes;
    Note note;
  };

  void add(void* block, entry added) {
    shard& home = shard_of(block);
    std::scoped_lock const lock{home.lock};
    home.entries.insert_or_assign(block, added);
    home.is_empty.store(false, std::memory_order_relaxed);
  }

  [[nodiscard]] std::optional<entry> find(void* block) noexcept { return take(block, 0); }

  /// Finds the entry, and removes it if it has that size.
  [[nodiscard]] std::optional<entry> take(void* block, std::size_t bytes) noexcept {
    shard& home = shard_of(block);
    if (home.is_empty.load(std::memory_order_relaxed)) return std::nullopt;
    std::scoped_lock const lock{home.lock};
    auto const at = home.entries.find(block);
    if (at == home.entries.end()) return std::nullopt;
    entry const found = at->second;
    if (found.bytes == bytes) home.entries.erase(at);
    home.is_empty.store(home.entries.empty(), std::memory_order_relaxed);
    return found;
  }

 private:
  struct alignas(cache_line) shard {
    spin_lock lock;
    std::atomic<bool> is_empty{true};
    hash_map<void*, entry> entries;
  };

  shard& shard_of(void* block) noexcept {
    // The map uses the hash's low bits.
    return shards_[std::rotl(absl::HashOf(block), 8) % shards_.size()];
  }

  std::array<shard, 64> shards_;
};

}  // namespace millpond::detail

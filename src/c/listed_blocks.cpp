#include "c/listed_blocks.hpp"

#include "core/address.hpp"
#include "core/immortal.hpp"

#include <array>
#include <map>
#include <mutex>
#include <utility>

namespace millpond::detail {

alignas(cache_line) constinit std::atomic<std::size_t> listed_block_count{0};

namespace {

struct alignas(cache_line) shard {
  std::mutex mutex;
  std::multimap<void*, block_origin> blocks;
};

shard& shard_of(void* block) {
  constexpr unsigned bits = 5;
  return immortal<std::array<shard, 1U << bits>>()[address_hash(address_of(block), bits)];
}

std::optional<block_origin> look_up(void* block, bool must_remove) noexcept {
  if (listed_block_count == 0) return std::nullopt;
  shard& home = shard_of(block);
  std::scoped_lock const lock{home.mutex};
  auto [first, latest] = home.blocks.equal_range(block);
  if (first == latest) return std::nullopt;
  --latest;
  if (!must_remove) return latest->second;
  --listed_block_count;
  return std::move(home.blocks.extract(latest).mapped());
}

}  // namespace

void list_block(void* block, block_origin origin) {
  shard& home = shard_of(block);
  std::scoped_lock const lock{home.mutex};
  home.blocks.emplace(block, std::move(origin));
  ++listed_block_count;
}

std::optional<block_origin> find_listed_block(void* block) noexcept {
  return look_up(block, false);
}
std::optional<block_origin> take_listed_block(void* block) noexcept { return look_up(block, true); }

}  // namespace millpond::detail

#pragma once

#include "native_features.hpp"
#include "streams.hpp"

#include <millpond/core/resource_ref.hpp>
#include <millpond/core/tag.hpp>
#include <millpond/diagnostics/call_stack.hpp>

#include <c10/util/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace millpond::torch_shim {

/// PyTorch's kernels and its statistics expect sizes and addresses to be multiples of this.
inline constexpr std::size_t block_step = 512;

class private_pool;

/// Memory, with what it takes to free it.
struct allocation {
  any_resource resource;
  torch_stream stream;
  std::size_t size = 0;
  std::byte* data = nullptr;
  bool is_captured = false;
  std::optional<detail::framework_stream> keeper{};  ///< Empty if streams share by fence.
  memory_tag tag{};                                  ///< Kept only for a block of a private pool.
};

/// The memory of one tensor storage, or of one raw allocation.
struct block {
  allocation memory;
  std::size_t requested = 0;
  std::shared_ptr<private_pool> pool{};
  pool_id owner{};                             ///< That pool's id.
  call_stack stack{};                          ///< Kept only while the history is on.
  std::vector<torch_stream> external_users{};  ///< Those given to `record_stream`.
  bool has_other_streams = false;              ///< Kept only for a block of a private pool.
  std::uint64_t share_token = 0;               ///< Not zero once it is offered to other processes.
};

/// The live blocks by address, which is all that PyTorch passes to a free. Threads seldom meet in
/// one shard.
class block_table {
 public:
  /// Takes `added` unless it throws.
  void add(std::unique_ptr<block>& added) {
    shard& own = shard_of(added->memory.data);
    std::scoped_lock const lock{own.mutex};
    std::unique_ptr<block>& slot = own.blocks[added->memory.data];
    slot = std::move(added);
  }

  /// In these two, null if no block starts there.
  [[nodiscard]] block* find(void const* data) {
    shard& own = shard_of(data);
    std::scoped_lock const lock{own.mutex};
    auto const found = own.blocks.find(data);
    return found != own.blocks.end() ? found->second.get() : nullptr;
  }

  [[nodiscard]] std::unique_ptr<block> take(void* data) {
    shard& own = shard_of(data);
    std::scoped_lock const lock{own.mutex};
    auto const found = own.blocks.find(data);
    if (found == own.blocks.end()) return nullptr;
    std::unique_ptr<block> taken = std::move(found->second);
    own.blocks.erase(found);
    return taken;
  }

  /// Calls `visit(block const&)` on each.
  template <class Visit>
  void for_each(Visit visit) {
    for (shard& each : shards_) {
      std::scoped_lock const lock{each.mutex};
      for (auto const& entry : each.blocks) visit(*entry.second);
    }
  }

 private:
  struct alignas(detail::cache_line) shard {
    std::mutex mutex;
    ska::flat_hash_map<void const*, std::unique_ptr<block>> blocks;
  };
  static constexpr std::size_t shard_count = 127;  // prime, as addresses are far from random

  shard& shard_of(void const* data) noexcept {
    return shards_[reinterpret_cast<std::uintptr_t>(data) % shard_count];
  }

  std::array<shard, shard_count> shards_;
};

}  // namespace millpond::torch_shim

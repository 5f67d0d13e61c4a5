#pragma once

#include "driver/driver_pools.hpp"
#include "driver/simulated/address_space.hpp"

#include <absl/container/flat_hash_map.h>

#include <map>

namespace millpond::detail::simulated {

struct machine;

/// The pools of `cudaMallocAsync`, with CUDA's ordering and not its placement. They cache nothing:
/// a block is held only while its free is pending, and until then serves a request of the same size
/// on a stream that is behind that free.
class async_pools {
 public:
  explicit async_pools(machine& owner) : machine_{owner} {}

  [[nodiscard]] driver_pool create(int device, memory_kind kind);
  void destroy(driver_pool handle);
  /// `behind` is what the stream's next work comes after.
  [[nodiscard]] void* allocate(driver_pool handle, std::size_t bytes, clock const& behind);
  void free(driver_pool handle, void* block, clock const& behind);
  /// In every pool, gives back the blocks whose frees have finished.
  void reclaim();
  void open_to(driver_pool handle, int peer);
  [[nodiscard]] driver_pool_usage usage(driver_pool handle) { return find(handle).usage; }
  [[nodiscard]] bool has_live(void* block) const;
  [[nodiscard]] std::size_t live_count() const noexcept { return pools_.size(); }

 private:
  struct pool {
    int device;
    memory_kind kind;
    device_set open_to;
    driver_pool_usage usage;
    absl::flat_hash_map<void*, std::size_t> live;
  };
  struct pending_free {
    void* block;
    memory_kind kind;
    clock behind;
  };
  using pool_and_size = std::pair<driver_pool, std::size_t>;

  [[nodiscard]] pool& find(driver_pool handle);
  [[nodiscard]] void* reuse(pool_and_size wanted, clock const& behind);
  void give_back(pool_and_size freed, void* block, memory_kind kind);

  machine& machine_;
  std::uintptr_t last_handle_ = 0;
  absl::flat_hash_map<driver_pool, pool> pools_;
  std::multimap<pool_and_size, pending_free> pending_;
};

}  // namespace millpond::detail::simulated

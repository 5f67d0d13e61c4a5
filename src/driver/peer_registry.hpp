#pragma once

#include "core/device_set.hpp"
#include "driver/driver_pools.hpp"

#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace millpond::detail {

/// Keeps the mappings and driver pools of each device open to its peers, whichever came first. Both
/// drivers tell it of theirs, with none of their own locks held.
class peer_registry {
 public:
  [[nodiscard]] static peer_registry& instance();

  void add_peer(int owner, int peer);
  /// The peers that have been started, and so may have kernels that use the owner's pages.
  [[nodiscard]] device_set peers_at_work(int owner);

  /// Notes a mapping once `map` has returned. Nothing can fail after that.
  template <class Map>
  void add_mapping(int owner, address at, std::size_t bytes, Map map) {
    if (!has_several_devices_) return map();
    mapping_table added{{at, {owner, bytes}}};
    map();
    std::scoped_lock const lock{mutex_};
    mappings_.merge(added);
  }
  /// Opens a run of whole mappings to the peers that their owner has.
  void open_mappings(int owner, address begin, std::size_t bytes);
  /// Forgets a mapping once `unmap` has returned, and opens nothing in between.
  template <class Unmap>
  void remove_mapping(address at, Unmap unmap) {
    if (!has_several_devices_) return unmap();
    std::scoped_lock const lock{mutex_};
    unmap();
    mappings_.erase(at);
  }

  void add_pool(int owner, driver_pool pool);
  void remove_pool(int owner, driver_pool pool) noexcept;

 private:
  struct mapping {
    int owner;
    std::size_t bytes;
  };
  using mapping_table = std::map<address, mapping>;

  bool has_several_devices_ = device_count() > 1;
  std::mutex mutex_;
  std::vector<std::pair<int, int>> links_;  // owner and peer
  mapping_table mappings_;
  std::vector<std::pair<int, driver_pool>> pools_;
};

}  // namespace millpond::detail

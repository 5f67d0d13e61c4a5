#pragma once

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

  void add_mappings(int owner, address begin, std::size_t bytes);
  /// Forgets a mapping once `unmap` has returned, and opens nothing in between.
  template <class Unmap>
  void remove_mapping(address at, std::size_t bytes, Unmap unmap) {
    if (!has_several_devices_) return unmap();
    std::scoped_lock const lock{mutex_};
    split_if_inside(at, at + bytes);
    unmap();
    forget(at, at + bytes);
  }

  void add_pool(int owner, driver_pool pool);
  void remove_pool(int owner, driver_pool pool) noexcept;

 private:
  struct run {
    address begin;
    int owner;
  };

  /// Leaves the range at one end of its run, so that `forget` needs no host memory.
  void split_if_inside(address begin, address end);
  void forget(address begin, address end) noexcept;

  bool has_several_devices_ = device_count() > 1;
  std::mutex mutex_;
  std::vector<std::pair<int, int>> links_;  // owner and peer
  std::map<address, run> mappings_;         // by end
  std::vector<std::pair<int, driver_pool>> pools_;
};

}  // namespace millpond::detail

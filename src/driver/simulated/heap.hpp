#pragma once

#include "driver/simulated/address_space.hpp"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <tuple>
#include <vector>

namespace millpond::detail::simulated {

/// The driver's own allocators. As on an H100, a block over 1 MiB takes whole pages of 2 MiB, and
/// smaller ones share a page.
class heap {
 public:
  heap(physical_memory& pages, address_space& addresses, fault_list& faults)
      : pages_{pages}, addresses_{addresses}, faults_{faults} {}

  /// Null if there is no room.
  [[nodiscard]] void* allocate(int device, memory_kind kind, std::size_t bytes, device_set open_to);
  /// Returns the physical bytes that the block had.
  byte_range free(void* block, memory_kind kind);
  [[nodiscard]] std::size_t block_count() const noexcept { return block_count_; }
  [[nodiscard]] std::size_t slab_count() const noexcept { return slabs_.size(); }

 private:
  using slot_class = std::tuple<int, memory_kind, std::size_t>;  // owner, kind and size

  struct slab {
    slot_class slots;
    page_handle page;
    std::size_t bytes;
    std::vector<address> vacant;
  };

  [[nodiscard]] bool add_slab(slot_class slots);

  physical_memory& pages_;
  address_space& addresses_;
  fault_list& faults_;
  absl::btree_map<address, slab> slabs_;
  absl::btree_map<slot_class, absl::btree_set<address>> slabs_with_room_;
  std::size_t block_count_ = 0;
};

}  // namespace millpond::detail::simulated

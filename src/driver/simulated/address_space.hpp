#pragma once

#include "core/device_set.hpp"
#include "driver/simulated/faults.hpp"
#include "driver/simulated/physical_memory.hpp"
#include "driver/simulated/schedule.hpp"
#include "driver/simulated/use_history.hpp"

#include <absl/container/btree_map.h>

#include <cstdint>
#include <optional>

namespace millpond::detail::simulated {

enum class memory_kind : std::uint8_t { mapped, device, pooled, managed, pinned, registered };

/// Addresses that work may use: a mapping, a block from one of the driver's allocators, or the
/// program's own memory, registered.
struct region {
  address begin;
  std::size_t bytes;
  std::uint64_t physical;
  int device;
  memory_kind kind;
  device_set open_to;      ///< The devices whose kernels reach it.
  bool is_shared = false;  ///< With another process.
  latest_uses uses;

  [[nodiscard]] address end() const noexcept { return begin + bytes; }
  [[nodiscard]] bool is_on_host() const noexcept {
    return kind == memory_kind::managed || kind == memory_kind::pinned ||
           kind == memory_kind::registered;
  }
  [[nodiscard]] bool is_seen_outside() const noexcept { return is_shared || is_on_host(); }
  [[nodiscard]] byte_range physical_range(address from, address to) const noexcept {
    return {physical + (from - begin), physical + (to - begin)};
  }
};

inline constexpr device_set every_device = device_set::first(max_devices);

/// The addresses that the devices know, and what stands behind each. Any other address is the
/// host's pageable memory.
class address_space {
 public:
  address_space(physical_memory& pages, schedule& work, fault_list& faults)
      : pages_{pages}, work_{work}, faults_{faults} {}

  [[nodiscard]] std::optional<address> reserve(std::size_t bytes, std::size_t alignment);
  void free(address begin, std::size_t bytes);
  [[nodiscard]] bool is_reserved(address begin, std::size_t bytes) const;
  [[nodiscard]] std::size_t reservation_count() const noexcept { return reservations_.size(); }

  void map(address at, std::size_t bytes, page_handle page);
  void grant_access(address begin, std::size_t bytes, int device);
  /// Returns the page that was there.
  page_handle unmap(address at, std::size_t bytes);

  void add(region added) { regions_.emplace(added.end(), std::move(added)); }
  /// It is a fault if work that uses the region is pending.
  void remove(region const& removed);
  /// The region that holds an address, if any.
  [[nodiscard]] region* find(address at);

  /// Calls `visitor(region, from, to)` on each part of a range in order, up to the first address
  /// that no region holds. Returns whether it reached the end.
  template <class Visitor>
  bool visit(address begin, std::size_t bytes, Visitor visitor) {
    address const end = begin + bytes;
    auto next = regions_.upper_bound(begin);
    for (; begin < end && next != regions_.end() && next->second.begin <= begin; ++next) {
      address const to = std::min(end, next->first);
      visitor(next->second, begin, to);
      begin = to;
    }
    return begin == end;
  }

  template <class Visitor>
  void visit_all(Visitor visitor) {
    for (auto& [end, each] : regions_) visitor(each);
  }

 private:
  [[nodiscard]] bool has_region_in(address begin, std::size_t bytes) const;

  physical_memory& pages_;
  schedule& work_;
  fault_list& faults_;
  absl::btree_map<address, address> reservations_;  // from end to begin
  absl::btree_map<address, region> regions_;        // by end
};

}  // namespace millpond::detail::simulated

#include "driver/simulated/async_pools.hpp"

#include "driver/simulated/machine.hpp"

#include <absl/strings/str_format.h>

#include <algorithm>

namespace millpond::detail::simulated {

driver_pool async_pools::create(int device, memory_kind kind) {
  auto* const handle = static_cast<driver_pool>(pointer_to(++last_handle_));
  pools_.emplace(
      handle,
      pool{device, kind, kind == memory_kind::managed ? every_device : device_set::of(device)});
  return handle;
}

void async_pools::destroy(driver_pool handle) {
  static_cast<void>(find(handle));
  pools_.erase(handle);
}

void* async_pools::allocate(driver_pool handle, std::size_t bytes, clock const& behind) {
  pool& from = find(handle);
  void* block = reuse({handle, bytes}, behind);
  if (block == nullptr) {
    block = machine_.blocks.allocate(from.device, from.kind, bytes, from.open_to);
    if (block == nullptr) return nullptr;
    from.usage.peak_reserved = std::max(from.usage.peak_reserved, from.usage.reserved += bytes);
  }
  machine_.addresses.find(address_of(block))->open_to = from.open_to;
  from.live.emplace(block, bytes);
  from.usage.used += bytes;
  return block;
}

void async_pools::free(driver_pool handle, void* block, clock const& behind) {
  pool& from = find(handle);
  auto const live = from.live.extract(block);
  if (!live) {
    machine_.faults.raise(error::invalid_value,
                          absl::StrFormat("free of %p, which is not live in its pool", block));
  }
  from.usage.used -= live.mapped();
  clock const& finished = machine_.queue.finished();
  latest_uses const& uses = machine_.addresses.find(address_of(block))->uses;
  if (use const* const rival = uses.find_outside(behind, finished)) {
    machine_.faults.add(absl::StrFormat("nothing orders the free of %p after a %s on stream %d",
                                        block, rival->name, rival->stream));
  }
  if (finished.covers(behind)) {
    give_back({handle, live.mapped()}, block, from.kind);
  } else {
    pending_.emplace(pool_and_size{handle, live.mapped()}, pending_free{block, from.kind, behind});
  }
}

void async_pools::reclaim() {
  std::erase_if(pending_, [this](auto const& entry) {
    auto const& [key, freed] = entry;
    if (!machine_.queue.finished().covers(freed.behind)) return false;
    give_back(key, freed.block, freed.kind);
    return true;
  });
}

void async_pools::open_to(driver_pool handle, int peer) {
  pool& opened = find(handle);
  opened.open_to.add(peer);
  for (auto const& [block, bytes] : opened.live) {
    machine_.addresses.find(address_of(block))->open_to = opened.open_to;
  }
}

bool async_pools::has_live(void* block) const {
  return std::ranges::any_of(pools_,
                             [&](auto const& each) { return each.second.live.contains(block); });
}

async_pools::pool& async_pools::find(driver_pool handle) {
  auto const found = pools_.find(handle);
  if (found == pools_.end()) {
    machine_.faults.raise(error::invalid_value,
                          absl::StrFormat("pool %p is not a live one", handle));
  }
  return found->second;
}

void* async_pools::reuse(pool_and_size wanted, clock const& behind) {
  auto const [first, last] = pending_.equal_range(wanted);
  auto const found = std::find_if(
      first, last, [&](auto const& entry) { return behind.covers(entry.second.behind); });
  return found == last ? nullptr : pending_.extract(found).mapped().block;
}

void async_pools::give_back(pool_and_size freed, void* block, memory_kind kind) {
  machine_.free_block(block, kind);
  auto const from = pools_.find(freed.first);
  if (from != pools_.end()) from->second.usage.reserved -= freed.second;
}

}  // namespace millpond::detail::simulated

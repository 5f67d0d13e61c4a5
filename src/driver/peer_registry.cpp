#include "driver/peer_registry.hpp"

#include "core/format.hpp"
#include "core/immortal.hpp"
#include "driver/peer_grants.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/peer_access.hpp>

#include <algorithm>

namespace millpond {
namespace detail {

peer_registry& peer_registry::instance() { return immortal<peer_registry>(); }

void peer_registry::add_peer(int owner, int peer) {
  peer_grants& grants = active<peer_grants>();
  std::scoped_lock const lock{mutex_};
  if (std::ranges::find(links_, std::pair{owner, peer}) != links_.end()) return;
  for (auto const& [at, each] : mappings_) {
    if (each.owner == owner) grants.open_mappings(owner, peer, at, each.bytes);
  }
  for (auto const& [device, pool] : pools_) {
    if (device == owner) grants.open_pool(owner, peer, pool);
  }
  links_.emplace_back(owner, peer);
}

device_set peer_registry::peers_at_work(int owner) {
  device_set peers;
  std::scoped_lock const lock{mutex_};
  for (auto const& [device, peer] : links_) {
    if (device == owner && active_driver().is_started(peer)) peers.add(peer);
  }
  return peers;
}

void peer_registry::open_mappings(int owner, address begin, std::size_t bytes) {
  if (!has_several_devices_) return;
  std::scoped_lock const lock{mutex_};
  for (auto const& [device, peer] : links_) {
    if (device == owner) active<peer_grants>().open_mappings(owner, peer, begin, bytes);
  }
}

void peer_registry::add_pool(int owner, driver_pool pool) {
  std::scoped_lock const lock{mutex_};
  for (auto const& [device, peer] : links_) {
    if (device == owner) active<peer_grants>().open_pool(owner, peer, pool);
  }
  pools_.emplace_back(owner, pool);
}

void peer_registry::remove_pool(int owner, driver_pool pool) noexcept {
  std::scoped_lock const lock{mutex_};
  auto const found = std::ranges::find(pools_, std::pair{owner, pool});
  if (found != pools_.end()) pools_.erase(found);
}

}  // namespace detail

bool can_access_peer(int device, int owner) {
  detail::check_device_number(device, device_count());
  detail::check_device_number(owner, device_count());
  return device == owner || detail::active<detail::peer_grants>().is_possible(owner, device);
}

void enable_peer_access(int device, int owner) {
  constexpr int cuda_peer_access_unsupported = 217;
  if (!can_access_peer(device, owner)) {
    throw cuda_error{
        cuda_peer_access_unsupported,
        detail::formatted("device %d has no link to the memory of device %d", device, owner)};
  }
  if (device == owner) return;
  // Each time, since a reset undoes it.
  detail::active<detail::peer_grants>().open_allocations(owner, device);
  detail::peer_registry::instance().add_peer(owner, device);
}

void detail::open_pages_to_peers(int owner) {
  for (int peer = 0; peer < device_count(); ++peer) {
    if (peer != owner && can_access_peer(peer, owner))
      peer_registry::instance().add_peer(owner, peer);
  }
}

}  // namespace millpond

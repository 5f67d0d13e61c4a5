#include "core/immortal.hpp"
#include "driver/peer_grants.hpp"
#include "driver/simulated/machine.hpp"

namespace millpond::detail::simulated {
namespace {

class simulated_peer_grants final : public peer_grants {
 public:
  bool is_possible(int owner, int /*peer*/) override {
    session const call{"can_access_peer", owner};
    return true;
  }

  void open_allocations(int owner, int peer) override {
    session const call{"open_allocations", owner};
    call->open_to[owner].add(peer);
    call->addresses.visit_all([&](region& each) {
      if (each.kind == memory_kind::device && each.device == owner) each.open_to.add(peer);
    });
  }

  void open_mappings(int owner, int peer, address begin, std::size_t bytes) override {
    session const call{"open_mappings", owner};
    call->addresses.grant_access(begin, bytes, peer);
  }

  void open_pool(int owner, int peer, driver_pool pool) override {
    session const call{"open_pool", owner};
    call->pools.open_to(pool, peer);
  }
};

}  // namespace

template <>
peer_grants& facet<peer_grants>() {
  return immortal<simulated_peer_grants>();
}

}  // namespace millpond::detail::simulated

#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/peer_grants.hpp"

namespace millpond::detail::cuda {
namespace {

class cuda_peer_grants final : public peer_grants {
 public:
  bool is_possible(int owner, int peer) override {
    int possible = 0;
    MILLPOND_CUDA(cuDeviceCanAccessPeer, 4000)(&possible, device_handle(peer),
                                               device_handle(owner));
    return possible != 0;
  }

  void open_allocations(int owner, int peer) override {
    call_scope const scope{peer};
    auto const& enable = MILLPOND_CUDA(cuCtxEnablePeerAccess, 4000);
    CUresult const result = enable.unchecked(primary_context(owner), 0);
    if (result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) enable.check(result);
  }

  void open_mappings(int owner, int peer, address begin, std::size_t bytes) override {
    call_scope const scope{owner};
    CUmemAccessDesc const access = full_access(peer);
    auto const& grant = MILLPOND_CUDA(cuMemSetAccess, 10020);
    if (!grant.unless(CUDA_ERROR_OUT_OF_MEMORY, begin, bytes, &access, 1))
      throw_no_room_to_map(bytes);
  }

  void open_pool(int owner, int peer, driver_pool pool) override {
    call_scope const scope{owner};
    CUmemAccessDesc const access = full_access(peer);
    MILLPOND_CUDA(cuMemPoolSetAccess, 11020)(pool, &access, 1);
  }

 private:
  static CUmemAccessDesc full_access(int device) {
    return {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  }
};

}  // namespace

template <>
peer_grants& facet<peer_grants>() {
  return immortal<cuda_peer_grants>();
}

}  // namespace millpond::detail::cuda

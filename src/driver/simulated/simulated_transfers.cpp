#include "core/immortal.hpp"
#include "driver/simulated/machine.hpp"
#include "driver/transfers.hpp"

namespace millpond::detail::simulated {
namespace {

/// Even pageable memory is read and written only when the work runs, the latest that CUDA allows.
class simulated_transfers final : public transfers {
 public:
  void copy(device_stream stream, void* to, void const* from, std::size_t bytes) override {
    session const call{"copy", stream.device};
    if (bytes == 0) return;
    call->submit(
        stream,
        {.name = "copy",
         .touches = {{address_of(from), bytes, false}, {address_of(to), bytes, true}},
         .effect = [=, &memory =
                           call->bytes] { memory.copy(address_of(to), address_of(from), bytes); },
         .crosses_devices = true});
  }

  void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) override {
    session const call{"fill", stream.device};
    if (bytes == 0) return;
    call->submit(stream, {.name = "fill",
                          .touches = {{address_of(to), bytes, true}},
                          .effect = [=, &memory = call->bytes] {
                            memory.fill(address_of(to), value, bytes);
                          }});
  }
};

}  // namespace

transfers& the_transfers() { return immortal<simulated_transfers>(); }

}  // namespace millpond::detail::simulated

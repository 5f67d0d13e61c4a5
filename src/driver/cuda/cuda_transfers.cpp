#include "core/immortal.hpp"
#include "driver/cuda/context.hpp"
#include "driver/transfers.hpp"

namespace millpond::detail::cuda {
namespace {

class cuda_transfers final : public transfers {
 public:
  void copy(device_stream stream, void* to, void const* from, std::size_t bytes) override {
    call_scope const scope{stream.device};
    MILLPOND_CUDA(cuMemcpyAsync, 4000)(address_of(to), address_of(from), bytes, stream.handle);
  }

  void fill(device_stream stream, void* to, std::byte value, std::size_t bytes) override {
    call_scope const scope{stream.device};
    auto const& set = MILLPOND_CUDA(cuMemsetD8Async, 3020);
    set(address_of(to), std::to_integer<unsigned char>(value), bytes, stream.handle);
  }
};

}  // namespace

transfers& the_transfers() { return immortal<cuda_transfers>(); }

}  // namespace millpond::detail::cuda

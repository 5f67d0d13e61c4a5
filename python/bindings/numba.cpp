// Numba names no stream when it allocates or frees, and its programs count on cudaMalloc's and
// cudaFree's order: a new block is ready for every stream, and a free follows all the device's
// work.

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/unordered_free.hpp"

#include <millpond/config/device_resource.hpp>

#include <utility>

namespace millpond::python {
namespace {

class numba_block {
 public:
  numba_block(int device, std::size_t size) : device_{device}, size_{size} {
    released_gil const released;
    any_resource const resource = per_device_resource(device);
    block_ = resource.allocate_sync(size);
    resource_ = resource.share();
  }
  numba_block(numba_block const&) = delete;
  numba_block& operator=(numba_block const&) = delete;
  ~numba_block() {
    released_gil const released;
    any_resource const resource{std::move(resource_)};
    free_behind_all_work(device_,
                         [&](stream_ref stream) { resource.deallocate(stream, block_, size_); });
  }

  [[nodiscard]] std::uintptr_t address() const noexcept { return address_of(block_); }

 private:
  int device_;
  detail::layer_share resource_;
  std::size_t size_;
  void* block_ = nullptr;
};

}  // namespace

void bind_numba(nb::module_& module) {
  nb::class_<numba_block>(module, "NumbaBlock")
      .def(nb::init<int, std::size_t>())
      .def_prop_ro("ptr", &numba_block::address);
}

}  // namespace millpond::python

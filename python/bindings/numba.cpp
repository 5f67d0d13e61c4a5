// Numba names no stream when it allocates or frees, and its programs count on cudaMalloc's and
// cudaFree's order: a new block is ready for every stream, and a free follows all the device's
// work.

#include "bindings/bindings.hpp"
#include "bindings/free_queue.hpp"
#include "core/address.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/attempt.hpp>

#include <nanobind/stl/shared_ptr.h>

#include <memory>
#include <utility>

namespace millpond::python {
namespace {

class numba_block {
 public:
  numba_block(std::shared_ptr<free_queue> queue, std::size_t size)
      : queue_{std::move(queue)}, size_{size} {
    released_gil const released;
    queue_->flush();
    any_resource const resource = per_device_resource(queue_->device());
    block_ = resource.allocate_sync(size);
    resource_ = resource.share();
  }
  numba_block(numba_block const&) = delete;
  numba_block& operator=(numba_block const&) = delete;
  ~numba_block() {
    released_gil const released;
    detail::attempt({.report = "freeing a Numba array"}, [&] {
      queue_->add([resource = any_resource{std::move(resource_)}, block = block_,
                   size = size_](stream_ref stream) { resource.deallocate(stream, block, size); });
    });
  }

  [[nodiscard]] std::uintptr_t address() const noexcept { return detail::address_of(block_); }

 private:
  std::shared_ptr<free_queue> queue_;
  detail::layer_share resource_;
  std::size_t size_;
  void* block_ = nullptr;
};

}  // namespace

void bind_numba(nb::module_& module) {
  nb::class_<free_queue>(module, "FreeQueue").def(nb::init<int>(), waits);
  nb::class_<numba_block>(module, "NumbaBlock")
      .def(nb::init<std::shared_ptr<free_queue>, std::size_t>())
      .def_prop_ro("ptr", &numba_block::address);
}

}  // namespace millpond::python

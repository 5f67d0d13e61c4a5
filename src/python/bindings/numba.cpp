// Numba names no stream when it allocates or frees, and its programs count on cudaMalloc's and
// cudaFree's order: a new block is ready for every stream, and a free follows all the device's
// work.

#include "bindings/bindings.hpp"
#include "core/address.hpp"
#include "core/reporting.hpp"
#include "ordering/captures.hpp"
#include "ordering/fence.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/ordering/stream.hpp>

#include <nanobind/stl/shared_ptr.h>

#include <array>
#include <memory>
#include <mutex>
#include <utility>

namespace millpond::python {
namespace {

/// A stream on which a free follows all the work of a device, while no other stream waits.
class free_queue {
 public:
  explicit free_queue(int device)
      : device_{device}, stream_{{.flags = stream_flags::non_blocking, .device = device}} {}

  [[nodiscard]] int device() const noexcept { return device_; }

  [[nodiscard]] stream_ref behind_all_work() {
    // A fence on the device would end the capture. This one follows all of Numba's own streams.
    if (detail::is_capture_known(device_)) return stream_ref::legacy();
    detail::fence latest = detail::fence::after_device(device_);
    latest.wait_on({device_, stream_.get()});
    exchange_oldest(std::move(latest)).wait_on_host();
    return stream_;
  }

 private:
  detail::fence exchange_oldest(detail::fence latest) {
    std::scoped_lock const lock{mutex_};
    return std::exchange(recent_.at(frees_++ % recent_.size()), std::move(latest));
  }

  int device_;
  stream stream_;
  std::mutex mutex_;
  /// The host runs no more frees ahead of the device than Numba's own manager lets it, which
  /// bounds the memory that waits.
  std::array<detail::fence, 10> recent_;
  std::size_t frees_ = 0;
};

class numba_block {
 public:
  numba_block(std::shared_ptr<free_queue> queue, std::size_t size)
      : queue_{std::move(queue)},
        resource_{without_gil([&] { return per_device_resource(queue_->device()).share(); })},
        size_{size},
        block_{without_gil([&] { return resource_ref{*resource_}.allocate_sync(size); })} {}
  numba_block(numba_block const&) = delete;
  numba_block& operator=(numba_block const&) = delete;
  ~numba_block() {
    released_gil const released;
    detail::layer_share const resource = std::move(resource_);
    detail::report_if_throws("freeing a Numba array", [&] {
      resource_ref{*resource}.deallocate(queue_->behind_all_work(), block_, size_);
    });
  }

  [[nodiscard]] std::uintptr_t address() const noexcept { return detail::address_of(block_); }

 private:
  std::shared_ptr<free_queue> queue_;
  detail::layer_share resource_;
  std::size_t size_;
  void* block_;
};

}  // namespace

void bind_numba(nb::module_& module) {
  nb::class_<free_queue>(module, "FreeQueue").def(nb::init<int>(), waits);
  nb::class_<numba_block>(module, "NumbaBlock")
      .def(nb::init<std::shared_ptr<free_queue>, std::size_t>())
      .def_prop_ro("ptr", &numba_block::address);
}

}  // namespace millpond::python

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/resource.hpp"

#include <millpond/containers/stream_allocator.hpp>

#include <cstddef>

namespace millpond::python {
namespace {

/// A block of the default pinned pool, with the members of CuPy's `PinnedMemory`. CuPy keeps it
/// until its own copies have finished.
class pinned_memory {
 public:
  explicit pinned_memory(std::size_t size)
      : pool_{without_gil([] { return default_pinned_resource().share(); })},
        size_{size},
        data_{without_gil([&] { return pool_.calls().allocate_sync(size, alignment); })} {}
  pinned_memory(pinned_memory const&) = delete;
  pinned_memory& operator=(pinned_memory const&) = delete;
  ~pinned_memory() {
    without_gil([&] { pool_.calls().deallocate_sync(data_, size_, alignment); });
  }

  [[nodiscard]] std::uintptr_t address() const noexcept { return address_of(data_); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  static constexpr std::size_t alignment = 512;  // as from `cudaHostAlloc`

  held_resource pool_;
  std::size_t size_;
  void* data_;
};

}  // namespace

void bind_pinned_memory(nb::module_& module) {
  module.def(
      "default_pinned_resource", [] { return held_resource{default_pinned_resource().share()}; },
      waits, "The current device's pool of pinned memory, which `install(pinned=True)` uses.");
  nb::class_<pinned_memory>(module, "PinnedMemory")
      .def(nb::init<std::size_t>())
      .def_prop_ro("ptr", &pinned_memory::address)
      .def_prop_ro("size", &pinned_memory::size)
      .def("__int__", &pinned_memory::address);
}

}  // namespace millpond::python

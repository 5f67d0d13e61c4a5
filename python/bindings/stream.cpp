#include "bindings/stream.hpp"

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <optional>
#include <utility>

namespace millpond::python {

stream_ref stream_at(std::uintptr_t handle) noexcept {
  return handle == 0 ? stream_ref::legacy()
                     : stream_ref{static_cast<cudaStream_t>(pointer_to(handle))};
}

std::uintptr_t handle_of(stream_ref stream) noexcept { return address_of(stream.get()); }

stream_ref stream_in(nb::handle object) {
  if (object.is_none()) return stream_ref::legacy();
  if (nb::isinstance<held_stream>(object)) return nb::cast<held_stream const&>(object).ref();

  nb::object const protocol = nb::getattr(object, "__cuda_stream__", nb::none());
  if (protocol.is_none()) {
    nb::raise_type_error("a stream must have a __cuda_stream__ method, and '%s' has none",
                         nb::inst_name(object).c_str());
  }
  nb::object const answer = protocol();
  std::pair<int, std::uintptr_t> version_and_handle;
  if (!nb::try_cast(answer, version_and_handle) || version_and_handle.first != 0) {
    nb::raise_type_error("__cuda_stream__ must return (0, handle), not %s",
                         nb::repr(answer).c_str());
  }
  return stream_at(version_and_handle.second);
}

void bind_streams(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<held_stream>(module, "Stream", "A CUDA stream, which its buffers keep alive.")
      .def(
          "__init__",
          [](held_stream* self, bool non_blocking, int priority, std::optional<int> device) {
            auto const flags = non_blocking ? stream_flags::non_blocking : stream_flags::blocking;
            new (self) held_stream{stream{stream_options{flags, priority, device}}.ref()};
          },
          nb::kw_only(), "non_blocking"_a = false, "priority"_a = 0, "device"_a = nb::none(), waits)
      .def_static(
          "legacy", [] { return held_stream{stream_ref::legacy()}; },
          "The default stream, which is what None means.")
      .def_static(
          "per_thread", [] { return held_stream{stream_ref::per_thread()}; },
          "The default stream of whichever thread uses it.")
      .def_prop_ro("handle", [](held_stream const& self) { return handle_of(self.ref()); })
      .def("__cuda_stream__",
           [](held_stream const& self) { return std::pair{0, handle_of(self.ref())}; })
      .def(
          "synchronize", [](held_stream const& self) { self.ref().synchronize(); }, waits,
          "Waits for all the work queued so far.");
}

}  // namespace millpond::python

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/held_buffer.hpp"

#include <cstdint>
#include <stdexcept>
#include <string>

namespace millpond::python {
namespace {

using namespace nb::literals;

class bytes_like : public nb::object {
  NB_OBJECT_DEFAULT(bytes_like, object, "typing_extensions.Buffer", is_anything)
};

std::size_t checked_size(std::int64_t size) {
  if (size < 0) throw std::invalid_argument{"a size cannot be negative: " + std::to_string(size)};
  return static_cast<std::size_t>(size);
}

held_buffer from_host(bytes_like const& data, stream_like const& stream,
                      held_resource const* resource) {
  host_bytes const host{data, PyBUF_SIMPLE};
  held_buffer made{host.size(), stream, resource};
  made.copy_from(host);
  return made;
}

nb::object reduce(held_buffer const& self) {
  nb::object const rebuild =
      nb::module_::import_("operator").attr("methodcaller")("from_host", self.to_bytes());
  return nb::make_tuple(rebuild, nb::make_tuple(nb::type<held_buffer>()));
}

void bind_copies(nb::class_<held_buffer>& type) {
  type.def_static("from_host", &from_host, "data"_a, "stream"_a = nb::none(),
                  "resource"_a = nb::none(), "A copy of contiguous bytes, such as a NumPy array's.")
      .def(
          "copy_from_host",
          [](held_buffer const& self, bytes_like const& data) {
            self.copy_from({data, PyBUF_SIMPLE});
          },
          "data"_a, "`data` has the buffer's size, and may be reused on return.")
      .def(
          "copy_to_host",
          [](held_buffer const& self, bytes_like const& out) {
            self.copy_to({out, PyBUF_WRITABLE});
          },
          "out"_a, "`out` has the buffer's size, and can be read on return.")
      .def("tobytes", &held_buffer::to_bytes)
      .def("copy", &copy_of, "A copy on the same stream, from the same resource.")
      .def("__copy__", &copy_of)
      .def("__deepcopy__",
           [](held_buffer const& self, nb::handle /*memo*/) { return copy_of(self); })
      .def("__reduce__", &reduce, nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));
}

}  // namespace

void bind_device_buffer(nb::module_& module) {
  nb::class_<held_buffer> type{
      module, "DeviceBuffer", nb::is_weak_referenceable(), nb::is_final(),
      "Uninitialised bytes on a device, allocated, copied and freed in order on a stream."};
  type.def(
          "__init__",
          [](held_buffer* self, std::int64_t size, stream_like const& stream,
             held_resource const* resource) {
            new (self) held_buffer{checked_size(size), stream, resource};
          },
          "size"_a, "stream"_a = nb::none(), "resource"_a = nb::none())
      .def_prop_ro("ptr", [](held_buffer const& self) { return address_of(self.bytes().data()); })
      .def_prop_ro("size", [](held_buffer const& self) { return self.bytes().size(); })
      .def("__len__", [](held_buffer const& self) { return self.bytes().size(); })
      .def_prop_ro("device", [](held_buffer const& self) { return self.queue().device(); })
      .def_prop_ro("stream", &held_buffer::stream)
      .def_prop_ro("resource",
                   [](held_buffer const& self) {
                     return held_resource{self.bytes().memory_resource().share()};
                   })
      .def("__repr__", [](held_buffer const& self) {
        return nb::str("<DeviceBuffer of {} bytes on device {}>")
            .format(self.bytes().size(), self.queue().device());
      });
  bind_copies(type);
  bind_sharing(type);
}

}  // namespace millpond::python

#include "bindings/address.hpp"
#include "bindings/held_buffer.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <optional>
#include <utility>

namespace millpond::python {
namespace {

using namespace nb::literals;
using int_pair = std::pair<int, int>;

int_pair dlpack_device(held_buffer const& self) {
  return {nb::device::cuda::value, self.queue().device()};
}

nb::typed<nb::dict, nb::str, nb::any> array_interface(held_buffer const& self) {
  self.note_shared();
  nb::dict fields;
  fields["version"] = 3;
  fields["shape"] = nb::make_tuple(self.bytes().size());
  fields["strides"] = nb::none();
  fields["typestr"] = "|u1";
  fields["data"] = nb::make_tuple(address_of(self.bytes().data()), false);
  fields["stream"] = handle_of(self.bytes().stream());
  return nb::borrow<nb::typed<nb::dict, nb::str, nb::any>>(fields);
}

nb::object to_dlpack(nb::pointer_and_handle<held_buffer> given, std::optional<std::int64_t> stream,
                     std::optional<int_pair> max_version, std::optional<int_pair> device,
                     std::optional<bool> copy) {
  if (device && *device != dlpack_device(*given.p)) {
    throw nb::buffer_error("a DeviceBuffer can be exported only to its own device");
  }
  constexpr std::int64_t needs_no_ordering = -1;
  if (stream.value_or(0) < needs_no_ordering) throw nb::value_error("there is no such stream");

  nb::object const owner = copy == true ? nb::cast(copy_of(*given.p)) : nb::borrow(given.h);
  auto const& self = nb::cast<held_buffer const&>(owner);
  self.note_shared();
  if (stream != needs_no_ordering) {
    stream_ref const consumer = stream_at(static_cast<std::uintptr_t>(stream.value_or(0)));
    released_gil const released;
    self.queue().on(consumer).follow(self.queue());
  }
  auto const [kind, number] = dlpack_device(self);
  nb::ndarray<nb::array_api, std::uint8_t> const array{
      self.all().data, {self.bytes().size()}, owner, {}, nb::dtype<std::uint8_t>(), kind, number};
  return nb::cast(array).attr("__dlpack__")("max_version"_a = max_version);
}

}  // namespace

void bind_sharing(nb::class_<held_buffer>& type) {
  type.def_prop_ro("__cuda_array_interface__", &array_interface)
      .def("__dlpack__", &to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", &dlpack_device)
      .def(
          "record_use",
          [](held_buffer const& self, stream_like const& stream) {
            stream_ref const user = stream_in(stream);
            released_gil const released;
            self.record_use(user);
          },
          "stream"_a.none(),
          "Holds the memory back, once freed, until the work queued so far on `stream` is done.");
}

}  // namespace millpond::python

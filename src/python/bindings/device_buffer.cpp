#include "bindings/bindings.hpp"
#include "bindings/resource.hpp"
#include "bindings/stream.hpp"
#include "core/address.hpp"
#include "core/reporting.hpp"

#include <millpond/containers/detail/transfer.hpp>
#include <millpond/containers/device_buffer.hpp>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace millpond::python {
namespace {

using namespace nb::literals;
using detail::region;
using int_pair = std::pair<int, int>;

class bytes_like : public nb::object {
  NB_OBJECT_DEFAULT(bytes_like, object, "typing_extensions.Buffer", is_anything)
};

/// The bytes of a contiguous host object, which stay in place while this lives.
class host_bytes {
 public:
  host_bytes(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS | flags) != 0) {
      throw nb::python_error{};
    }
  }
  host_bytes(host_bytes const&) = delete;
  host_bytes& operator=(host_bytes const&) = delete;
  ~host_bytes() { PyBuffer_Release(&view_); }

  [[nodiscard]] void* data() const noexcept { return view_.buf; }
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(view_.len); }

 private:
  Py_buffer view_{};
};

/// `millpond.DeviceBuffer`. It never moves or shrinks, as other libraries may hold its address.
class held_buffer {
 public:
  held_buffer(std::size_t size, nb::handle stream, held_resource const* resource)
      : stream_{nb::borrow(stream)}, bytes_{without_gil([&, on = stream_in(stream)] {
          return resource != nullptr ? device_buffer{size, on, resource->for_device()}
                                     : device_buffer{size, on};
        })} {}
  held_buffer(held_buffer&&) noexcept = default;
  ~held_buffer() { drop_without_gil(bytes_); }

  [[nodiscard]] device_buffer const& bytes() const noexcept { return bytes_; }
  [[nodiscard]] region all() const noexcept { return region::of(bytes_.data(), bytes_.size()); }
  [[nodiscard]] detail::work_queue const& queue() const noexcept { return bytes_.source().queue(); }
  [[nodiscard]] int_pair dlpack_device() const {
    return {nb::device::cuda::value, queue().device()};
  }
  [[nodiscard]] stream_like stream() const {
    if (!stream_.is_none()) return nb::borrow<stream_like>(stream_);
    return nb::borrow<stream_like>(nb::cast(held_stream{stream_ref::legacy()}));
  }

  void record_use(stream_ref user) const { bytes_.memory_resource().record_use(all().data, user); }
  void copy_from(host_bytes const& host) const {
    check_size(host);
    without_gil([&] { detail::upload(queue(), all(), host.data()); });
  }
  void copy_to(host_bytes const& host) const {
    check_size(host);
    download(host.data());
  }
  [[nodiscard]] nb::bytes to_bytes() const {
    nb::bytes result{static_cast<void const*>(nullptr), bytes_.size()};
    download(PyBytes_AsString(result.ptr()));
    return result;
  }

 private:
  void download(void* host) const {
    without_gil([&] { detail::download(queue(), host, all()); });
  }
  void check_size(host_bytes const& host) const {
    if (host.size() == bytes_.size()) return;
    throw std::invalid_argument{"the host object has " + std::to_string(host.size()) +
                                " bytes, and the buffer " + std::to_string(bytes_.size())};
  }

  nb::object stream_;
  device_buffer bytes_;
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

held_buffer copy_of(held_buffer const& self) {
  held_resource const resource{self.bytes().memory_resource().share()};
  held_buffer made{self.bytes().size(), self.stream(), &resource};
  without_gil([&] {
    made.queue().follow(self.queue());
    detail::copy_async(made.queue(), made.all(), self.all());
    made.queue().hand_back(self.queue());
  });
  return made;
}

nb::typed<nb::dict, nb::str, nb::any> array_interface(held_buffer const& self) {
  nb::dict fields;
  fields["version"] = 3;
  fields["shape"] = nb::make_tuple(self.bytes().size());
  fields["strides"] = nb::none();
  fields["typestr"] = "|u1";
  fields["data"] = nb::make_tuple(detail::address_of(self.bytes().data()), false);
  fields["stream"] = handle_of(self.bytes().stream());
  return nb::borrow<nb::typed<nb::dict, nb::str, nb::any>>(fields);
}

nb::object to_dlpack(nb::pointer_and_handle<held_buffer> given, std::optional<std::int64_t> stream,
                     std::optional<int_pair> max_version, std::optional<int_pair> device,
                     std::optional<bool> copy) {
  if (device && *device != given.p->dlpack_device()) {
    throw nb::buffer_error("a DeviceBuffer can be exported only to its own device");
  }
  constexpr std::int64_t needs_no_ordering = -1;
  if (stream.value_or(0) < needs_no_ordering) throw nb::value_error("there is no such stream");

  nb::object const owner = copy == true ? nb::cast(copy_of(*given.p)) : nb::borrow(given.h);
  auto const& self = nb::cast<held_buffer const&>(owner);
  if (stream != needs_no_ordering) {
    stream_ref const consumer = stream_at(static_cast<std::uintptr_t>(stream.value_or(0)));
    released_gil const released;
    self.queue().on(consumer).follow(self.queue());
    // The free can wait for the legacy stream. Any other may be gone by then.
    if (consumer.is_legacy() && consumer != self.bytes().stream()) {
      detail::succeeds([&] { self.record_use(consumer); });
    }
  }
  auto const [kind, number] = self.dlpack_device();
  nb::ndarray<nb::array_api, std::uint8_t> const array{
      self.all().data, {self.bytes().size()}, owner, {}, nb::dtype<std::uint8_t>(), kind, number};
  return nb::cast(array).attr("__dlpack__")("max_version"_a = max_version);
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
          "data"_a, "`data` has the buffer's size, and is done with on return.")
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

void bind_sharing(nb::class_<held_buffer>& type) {
  type.def_prop_ro("__cuda_array_interface__", &array_interface)
      .def("__dlpack__", &to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", &held_buffer::dlpack_device)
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
      .def_prop_ro("ptr",
                   [](held_buffer const& self) { return detail::address_of(self.bytes().data()); })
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

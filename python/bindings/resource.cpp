#include "bindings/resource.hpp"

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/stream.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/core/quoting.hpp>
#include <millpond/driver/device.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <stdexcept>
#include <variant>
#include <vector>

namespace millpond::python {
namespace {

using namespace nb::literals;
using detail::layer_share;

layer_share make_stack(std::string_view description, held_resource const* upstream,
                       std::optional<int> device) {
  if (upstream == nullptr) {
    return detail::make_stack(description, check_description(description), device);
  }
  if (device) throw std::invalid_argument{"give an upstream or a device, not both"};
  return detail::make_stack(description, upstream->share()->access(), upstream->share());
}

void bind_usage(nb::module_& module) {
  nb::class_<memory_usage>(module, "Usage", "In bytes. All zero where no layer keeps count.")
      .def_ro("live", &memory_usage::live, "Requested and not yet freed.")
      .def_ro("reserved", &memory_usage::reserved, "Taken from upstream, live or not.")
      .def_ro("peak_live", &memory_usage::peak_live,
              "From a pool, exact on one stream and an upper bound on several.")
      .def_ro("peak_reserved", &memory_usage::peak_reserved)
      .def_ro("largest_free_block", &memory_usage::largest_free_block)
      .def_ro("asleep", &memory_usage::asleep,
              "The part of `live` that is asleep, and not reserved.")
      .def_ro("saved", &memory_usage::saved,
              "Host memory that holds saved copies, or is kept for them.")
      .def_prop_ro("idle", &memory_usage::idle, "Reserved, and not live.")
      .def("__repr__", [](memory_usage const& self) {
        return nb::str(
                   "Usage(live={}, reserved={}, peak_live={}, peak_reserved={}, "
                   "largest_free_block={}, asleep={}, saved={})")
            .format(self.live, self.reserved, self.peak_live, self.peak_reserved,
                    self.largest_free_block, self.asleep, self.saved);
      });
}

void bind_calls(nb::class_<held_resource>& type) {
  type.def(
          "allocate",
          [](held_resource const& self, std::size_t size, stream_like const& stream,
             std::size_t alignment) {
            stream_ref const on = stream_in(stream);
            released_gil const released;
            return address_of(self.calls().allocate(on, size, alignment));
          },
          "size"_a, "stream"_a = nb::none(), "alignment"_a = default_alignment,
          "The address of a block that may be used in order on `stream`.")
      .def(
          "deallocate",
          [](held_resource const& self, std::uintptr_t block, std::size_t size,
             stream_like const& stream, std::size_t alignment) {
            stream_ref const on = stream_in(stream);
            released_gil const released;
            self.calls().deallocate(on, pointer_to(block), size, alignment);
          },
          "ptr"_a, "size"_a, "stream"_a = nb::none(), "alignment"_a = default_alignment,
          "`stream` must be ordered after the allocation and every use.")
      .def(
          "trim", [](held_resource const& self) { self.calls().trim(); }, waits,
          "Gives idle memory back, in every layer.")
      .def(
          "sleep",
          [](held_resource const& self, tag_choice tag, bool keep) {
            self.calls().sleep(tag, {keep});
          },
          "tag"_a = nb::none(), nb::kw_only(), "keep"_a = true, waits,
          "As `millpond.sleep`, for this stack.")
      .def(
          "wake", [](held_resource const& self, tag_choice tag) { self.calls().wake(tag); },
          "tag"_a = nb::none(), waits, "As `millpond.wake`, for this stack.")
      .def(
          "usage", [](held_resource const& self) { return self.calls().usage(); }, waits)
      .def(
          "describe", [](held_resource const& self) { return self.calls().describe(); }, waits,
          "The stack as text, in the form that `make_resource` reads.");
}

void bind_identity(nb::class_<held_resource>& type) {
  type.def_prop_ro(
          "device", [](held_resource const& self) { return self.calls().device(); },
          "-1 if it is tied to none.")
      .def_prop_ro(
          "name", [](held_resource const& self) { return self.share()->name(); }, waits,
          "The outermost layer alone, as text.")
      .def_prop_ro(
          "upstreams",
          [](held_resource const& self) {
            std::vector<held_resource> found;
            for (detail::layer* const layer :
                 without_gil([&] { return self.share()->upstreams(); })) {
              found.emplace_back(layer_share{*layer});
            }
            return found;
          },
          nb::rv_policy::move)
      .def(
          "__eq__",
          [](held_resource const& self, held_resource const& other) {
            return self.calls() == other.calls();
          },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__",
           [](held_resource const& self) { return address_of(self.calls().identity()); })
      .def("__repr__", [](held_resource const& self) {
        return nb::str("<millpond resource {!r}>").format(without_gil([&] {
          return self.calls().describe();
        }));
      });
}

using resource_or_text = std::variant<held_resource const*, std::string>;

held_resource install(int device, resource_or_text const& given) {
  auto const* const text = std::get_if<std::string>(&given);
  any_resource const stack = text != nullptr ? make_resource(*text, device)
                                             : any_resource{std::get<0>(given)->for_device()};
  return held_resource{set_per_device_resource(device, stack).share()};
}

void bind_device_resources(nb::module_& module) {
  module.def(
      "per_device_resource",
      [](int device) { return held_resource{per_device_resource(device).share()}; }, "device"_a,
      waits,
      "What buffers and frameworks draw on: MILLPOND_RESOURCE, or a pool, until one is set.");
  module.def(
      "current_device_resource", [] { return held_resource{current_device_resource().share()}; },
      waits);
  module.def("set_per_device_resource", &install, "device"_a, "resource"_a, waits,
             "Installs a resource or a stack description, and returns the resource before.");
  module.def(
      "set_current_device_resource",
      [](resource_or_text const& given) { return install(current_device(), given); }, "resource"_a,
      waits);
  module.def(
      "reset_per_device_resource",
      [](int device) { return held_resource{reset_per_device_resource(device).share()}; },
      "device"_a, waits, "Goes back to a new stack of the kind that the device started with.");
}

}  // namespace

resource_ref held_resource::for_device() const {
  if (!provides(share_->access(), memory_access::device)) {
    throw std::invalid_argument{"the device cannot reach the memory of \"" + share_->describe() +
                                "\""};
  }
  return calls();
}

void bind_resources(nb::module_& module) {
  bind_usage(module);

  nb::class_<held_resource> type{module, "Resource", "A share of a stack of layers."};
  type.def(
      "__init__",
      [](held_resource* self, held_resource const& other) {
        new (self) held_resource{other.share()};
      },
      "other"_a, "One more share of the same stack.");
  bind_calls(type);
  bind_identity(type);

  module.def(
      "make_resource",
      [](std::string_view description, held_resource const* upstream, std::optional<int> device) {
        return held_resource{make_stack(description, upstream, device)};
      },
      "description"_a, "upstream"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), waits,
      "Builds a stack, such as 'tracking | pool(max=8GiB)', over an upstream or for a device.");
  module.def("quote", &detail::quote_if_needed);
  bind_device_resources(module);
}

}  // namespace millpond::python

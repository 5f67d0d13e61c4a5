// What a stack description cannot say, and the members of particular layers. The classes that
// offer them are in Python.

#include "bindings/address.hpp"
#include "bindings/bindings.hpp"
#include "bindings/resource.hpp"
#include "bindings/stream.hpp"

#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/adaptors/fallback_adaptor.hpp>
#include <millpond/adaptors/flight_recorder_adaptor.hpp>
#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/adaptors/statistics_adaptor.hpp>
#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/pools/binning_resource.hpp>
#include <millpond/upstream/callback_resource.hpp>

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace millpond::python {
namespace {

using held = held_resource const&;

template <class Layer>
Layer& as(held resource) {
  return dynamic_cast<Layer&>(*resource.share());
}

using allocate_callback = std::function<std::uintptr_t(std::size_t, held_stream, std::size_t)>;
using deallocate_callback =
    std::function<void(std::uintptr_t, std::size_t, held_stream, std::size_t)>;

/// Shares nothing with the stream, so that it can be dropped without the GIL.
held_stream lent(stream_ref stream) { return held_stream{stream_at(handle_of(stream))}; }

held_resource make_callback(allocate_callback const& allocate,
                            deallocate_callback const& deallocate, int device) {
  return held_resource{detail::callback_layer::make(
      [allocate](stream_ref stream, std::size_t bytes, std::size_t alignment) {
        return pointer_to(allocate(bytes, lent(stream), alignment));
      },
      [deallocate](stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) {
        deallocate(address_of(block), bytes, lent(stream), alignment);
      },
      device, memory_access::device)};
}

held_resource make_failure_callback(held upstream, std::function<bool(std::size_t)> const& retry) {
  return held_resource{detail::failure_callback_layer::make(
      upstream.share(),
      [retry](std::size_t bytes, stream_ref /*stream*/) { return retry(bytes); })};
}

held_resource make_binning(held upstream, std::optional<std::size_t> min_size,
                           std::optional<std::size_t> max_size,
                           std::vector<std::pair<std::size_t, held_resource const*>> const& bins) {
  detail::binning_layer::added_bins added;
  for (auto const& [up_to, bin] : bins) {
    if (bin == nullptr) throw nb::type_error("each bin needs a resource");
    added.emplace_back(up_to, bin->share());
  }
  binning_options const otherwise;
  return held_resource{detail::binning_layer::make(
      upstream.share(),
      {min_size.value_or(otherwise.min_size), max_size.value_or(otherwise.max_size)}, added)};
}

void bind_statistics(nb::module_& module) {
  using detail::statistics_layer;

  nb::class_<allocation_counter>(module, "Counter")
      .def_ro("current", &allocation_counter::current,
              "Negative in a scope that frees more than it allocates.")
      .def_ro("peak", &allocation_counter::peak)
      .def_ro("total", &allocation_counter::total, "Frees take nothing off it.")
      .def("__repr__", [](allocation_counter const& self) {
        return nb::str("Counter(current={}, peak={}, total={})")
            .format(self.current, self.peak, self.total);
      });
  nb::class_<allocation_statistics>(module, "Statistics")
      .def_ro("bytes", &allocation_statistics::bytes)
      .def_ro("count", &allocation_statistics::count)
      .def("__repr__", [](allocation_statistics const& self) {
        return nb::str("Statistics(bytes={}, count={})").format(self.bytes, self.count);
      });

  module.attr("WHOLE_LIFE") = statistics_layer::whole_life;
  module.def(
      "open_statistics", [](held self) { return as<statistics_layer>(self).open_scope(); }, waits);
  module.def(
      "close_statistics",
      [](held self, std::uint64_t id) { as<statistics_layer>(self).close_scope(id); }, waits);
  module.def(
      "statistics",
      [](held self, std::uint64_t id) { return as<statistics_layer>(self).statistics(id); }, waits);
}

void bind_limiting(nb::module_& module) {
  using detail::limiting_layer;
  module.def("limit", [](held self) { return as<limiting_layer>(self).limit(); }, waits);
  module.def(
      "set_limit", [](held self, std::size_t bytes) { as<limiting_layer>(self).set_limit(bytes); },
      waits);
  module.def("used", [](held self) { return as<limiting_layer>(self).used(); }, waits);
  module.def(
      "reserve",
      [](held self, std::size_t bytes) {
        return held_resource{as<limiting_layer>(self).reserve(bytes)};
      },
      waits);
}

void bind_watching(nb::module_& module) {
  using detail::logging_layer;
  using detail::tracking_layer;
  module.def("log_file", [](held self) { return as<logging_layer>(self).file(); }, waits);
  module.def("flush_log", [](held self) { as<logging_layer>(self).flush(); }, waits);
  module.def("stop_log", [](held self) { as<logging_layer>(self).stop(); }, waits);
  module.def(
      "save_flight_log", [](held self) { return as<detail::flight_recorder_layer>(self).save(); },
      waits);
  module.def(
      "outstanding_bytes", [](held self) { return as<tracking_layer>(self).outstanding_bytes(); },
      waits);
  module.def(
      "leaks", [](held self) { return leak_report{as<tracking_layer>(self).outstanding()}; },
      waits);
  module.def("check_guard", [](held self) { return as<detail::guard_layer>(self).check(); }, waits);
}

}  // namespace

void bind_layers(nb::module_& module) {
  using namespace nb::literals;
  module.def("make_callback", &make_callback);
  module.def("make_failure_callback", &make_failure_callback);
  module.def("make_binning", &make_binning, "upstream"_a, "min"_a.none(), "max"_a.none(), "bins"_a,
             waits);
  module.def(
      "make_fallback",
      [](held first, held second) {
        return held_resource{detail::fallback_layer::make(first.share(), second.share())};
      },
      waits);
  bind_statistics(module);
  bind_limiting(module);
  bind_watching(module);
}

}  // namespace millpond::python

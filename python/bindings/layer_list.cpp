// The layer registry, from which write_layer_classes.py writes the Python classes.

#include "bindings/bindings.hpp"

#include <millpond/config/layer_list.hpp>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace millpond::python {

void bind_layer_list(nb::module_& module) {
  nb::enum_<layer_role>(module, "LayerRole")
      .value("UPSTREAM", layer_role::upstream)
      .value("POOL", layer_role::pool)
      .value("ADAPTOR", layer_role::adaptor);
  nb::class_<option_summary>(module, "OptionSummary")
      .def_ro("name", &option_summary::name)
      .def_ro("value", &option_summary::value)
      .def_ro("help", &option_summary::help)
      .def_ro("required", &option_summary::required);
  nb::class_<layer_summary>(module, "LayerSummary")
      .def_ro("name", &layer_summary::name)
      .def_ro("role", &layer_summary::role)
      .def_ro("summary", &layer_summary::summary)
      .def_ro("options", &layer_summary::options);
  module.def("list_layers", &list_layers);
}

}  // namespace millpond::python

#pragma once

#include "bindings/gil.hpp"

/// Each of these adds a part of `millpond._core`.
namespace millpond::python {

void bind_devices(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_resources(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_layer_list(nb::module_& module);
void bind_installed_resource(nb::module_& module);
void bind_device_buffer(nb::module_& module);
void bind_checks(nb::module_& module);
void bind_sleep(nb::module_& module);
void bind_pinned_memory(nb::module_& module);
void bind_python_frames(nb::module_& module);
void bind_cupy(nb::module_& module);
void bind_numba(nb::module_& module);

}  // namespace millpond::python

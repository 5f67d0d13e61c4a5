#include "bindings/bindings.hpp"

#include <millpond/driver/device.hpp>
#include <millpond/driver/peer_access.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace millpond::python {

void bind_devices(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<device_memory>(module, "DeviceMemory", "In bytes.")
      .def_ro("free", &device_memory::free)
      .def_ro("total", &device_memory::total);

  module.def("select_device", &select_device, "description"_a, waits,
             "Chooses 'gpu' or 'simulated' in place of MILLPOND_DEVICE, before any other use.");
  module.def("gpu_is_available", &gpu_is_available, waits,
             "Whether CUDA has a GPU to offer. Starts CUDA.");
  module.def("device_is_simulated", &device_is_simulated, waits);
  module.def("device_count", &device_count, waits);
  module.def("current_device", &current_device, waits,
             "The calling thread's, shared with CUDA and the frameworks.");
  module.def("set_current_device", &set_current_device, "device"_a, waits);
  module.def("device_name", &device_name, "device"_a = nb::none(), waits);
  module.def("available_device_memory", &available_device_memory, "device"_a = nb::none(), waits);
  module.def("enable_peer_access", &enable_peer_access, "device"_a, "owner"_a, waits,
             "Lets the kernels of `device` use all the memory of `owner`, now and later.");
}

}  // namespace millpond::python

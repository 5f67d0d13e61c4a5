#include <millpond/driver/device.hpp>

#include <dlfcn.h>
#include <nanobind/nanobind.h>

namespace {

char const* loaded_library() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&millpond::device_count), &found);
  return found.dli_fname;
}

}  // namespace

NB_MODULE(_core, module) {
  module.attr("__version__") = MILLPOND_VERSION;
  module.def("loaded_library", &loaded_library);
  module.def("gpu_is_available", &millpond::gpu_is_available);
  module.def("device_is_simulated", &millpond::device_is_simulated);
}

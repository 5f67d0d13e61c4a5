#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/units.hpp>
#include <millpond/testing/leak_check.hpp>

#include <dlfcn.h>

#include <system_error>

namespace millpond::python {
namespace {

char const* loaded_library() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&format_bytes), &found);
  return found.dli_fname;
}

void translate_system_error(std::exception_ptr const& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (std::system_error const& error) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), error.what()).ptr());
  }
}

template <class Error>
void bind_error(nb::module_& module, char const* name, PyObject* base, char const* doc) {
  nb::exception<Error>(module, name, base).attr("__doc__") = doc;
}

}  // namespace
}  // namespace millpond::python

NB_MODULE(_core, module) {
  using namespace millpond;
  using namespace millpond::python;

  // An installed resource, and any callback in it, lasts until the process ends.
  nb::set_leak_warnings(false);
  released_gil::finish_calls_at_exit();
  module.attr("VERSION") = MILLPOND_VERSION;
  module.def("loaded_library", &loaded_library);

  bind_error<out_of_memory>(module, "OutOfMemoryError", PyExc_MemoryError,
                            "A resource could not serve a request.");
  bind_error<cuda_error>(module, "CudaError", PyExc_RuntimeError,
                         "A CUDA call failed, or there is no device to call.");
  bind_error<testing::check_failed>(module, "CheckFailed", PyExc_AssertionError,
                                    "A leak check or a peak check failed.");
  nb::register_exception_translator(&translate_system_error);

  bind_devices(module);
  bind_streams(module);
  bind_resources(module);
  bind_layers(module);
  bind_layer_list(module);
  bind_installed_resource(module);
  bind_device_buffer(module);
  bind_checks(module);
  bind_sleep(module);
  bind_pinned_memory(module);
  bind_python_frames(module);
  bind_cupy(module);
  bind_numba(module);
}

#include "bindings/bindings.hpp"
#include "bindings/scope.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/core/tag.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

namespace millpond::python {

void bind_sleep(nb::module_& module) {
  using namespace nb::literals;

  scope<scoped_tag>::bind<std::string_view>(module, "TagScope");
  module.def("current_tag", [] { return current_tag().name(); }, "The calling thread's, or ''.");
  module.def(
      "sleep", [](tag_choice tag, bool keep) { sleep_devices(tag, {keep}); }, "tag"_a = nb::none(),
      nb::kw_only(), "keep"_a = true, waits,
      "Takes the blocks of a tag, or all, off every device in use, until `wake`.\n\n"
      "They are saved to the host, or with `keep=False` wake zeroed. Meanwhile they may be\n"
      "dropped but not used. If it raises, nothing has changed.");
  module.def("wake", &wake_devices, "tag"_a = nb::none(), waits,
             "Puts the blocks of a tag, or all, back at the same addresses.\n\n"
             "If there is no room, it raises `OutOfMemoryError` and they stay asleep.");
}

}  // namespace millpond::python

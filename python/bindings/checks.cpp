#include "bindings/bindings.hpp"
#include "bindings/scope.hpp"

#include <millpond/core/label.hpp>
#include <millpond/core/report.hpp>
#include <millpond/testing/leak_check.hpp>

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <string_view>
#include <vector>

namespace millpond::python {
namespace {

using testing::leak_check;
using testing::peak_check;

std::string text_of(nb::handle text) {
  return nb::bytes{text.attr("encode")("utf-8", "backslashreplace")}.c_str();
}

/// The calling thread's Python frames, out to the test runner's. A framework's C++ gets here too.
call_stack python_caller() {
  if (Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) return {};
  nb::gil_scoped_acquire const held;
  std::vector<stack_frame> frames;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
       frame.is_valid() && !frame.is_none() && frames.size() < max_call_stack_depth;
       frame = frame.attr("f_back")) {
    std::string const module = text_of(nb::str{frame.attr("f_globals").attr("get")("__name__")});
    if (module.starts_with("_pytest.") || module == "unittest.case") break;
    if (module.starts_with("millpond.")) continue;
    nb::object const code = frame.attr("f_code");
    frames.push_back(
        {.function = text_of(code.attr("co_name")),
         .file = text_of(code.attr("co_filename")),
         .line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()))});
  }
  return call_stack::of(std::move(frames));
}

void bind_reports(nb::module_& module) {
  nb::enum_<report_kind>(module, "ReportKind", "The kinds of fault that cannot be raised.")
      .value("BAD_FREE", report_kind::bad_free)
      .value("LEAK", report_kind::leak)
      .value("CORRUPTION", report_kind::corruption)
      .value("FAILED_WRITE", report_kind::failed_write)
      .value("FAILED_CALL", report_kind::failed_call);
  module.def("handle_reports",
             [](std::function<void(report_kind, std::string_view)> const& handler) {
               report_handler const adapted = [handler](report const& fault) {
                 handler(fault.kind, fault.message);
               };
               without_gil([&] { set_report_handler(adapted); });
             });
  module.def("log_reports", [] { set_report_handler({}); }, waits);

  nb::class_<leak_report>(module, "LeakReport", "Blocks that have not been freed, by their origin.")
      .def_prop_ro("bytes", &leak_report::bytes)
      .def_prop_ro("count", &leak_report::count)
      .def("__bool__", [](leak_report const& self) { return !self.empty(); })
      .def("__str__", [](leak_report const& self) { return self.describe(); }, waits);
}

template <class Check>
void verify(scope<Check> const& self) {
  self.use([](Check& check) { check.verify(); });
}

}  // namespace

void bind_checks(nb::module_& module) {
  detail::set_caller_finder(&python_caller);
  bind_reports(module);

  module.def("current_label", [] { return current_label().text(); }, "The calling thread's.");
  scope<scoped_label>::bind<std::string_view>(module, "LabelScope");
  scope<scoped_leak_exemption>::bind<>(module, "ExemptionScope");
  scope<leak_check>::bind<>(module, "LeakScope")
      .def("verify", &verify<leak_check>)
      .def("leaks", [](scope<leak_check> const& self) {
        return self.use([](leak_check& check) { return check.leaks(); });
      });
  scope<peak_check>::bind<std::size_t>(module, "PeakScope")
      .def("verify", &verify<peak_check>)
      .def("peak", [](scope<peak_check> const& self) {
        return self.use([](peak_check& check) { return check.peak(); });
      });
}

}  // namespace millpond::python

#include "bindings/bindings.hpp"
#include "bindings/scope.hpp"

#include <millpond/core/label.hpp>
#include <millpond/core/report.hpp>
#include <millpond/testing/leak_check.hpp>

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <string_view>

namespace millpond::python {
namespace {

using testing::leak_check;
using testing::peak_check;

void bind_reports(nb::module_& module) {
  nb::enum_<report_kind>(module, "ReportKind", "The kinds of fault that cannot be raised.")
      .value("BAD_FREE", report_kind::bad_free)
      .value("LEAK", report_kind::leak)
      .value("CORRUPTION", report_kind::corruption)
      .value("UNUSED_SETTING", report_kind::unused_setting)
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

#pragma once

#include "bindings/gil.hpp"

#include <millpond/diagnostics/call_stack.hpp>

namespace millpond::python {

/// On one of autograd's threads, the Python stack of the thread that waits in `backward`. Empty on
/// other threads, and while threads wait at different lines. It takes no lock.
[[nodiscard]] call_stack waiting_caller() noexcept;

void bind_waiting_callers(nb::module_& module);

}  // namespace millpond::python

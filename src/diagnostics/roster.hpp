#pragma once
// TEMPORARY: for guard_adaptor.cpp.
#include "diagnostics/instance_registry.hpp"

namespace millpond::detail {
template <class Layer>
using roster = instance_registry<Layer>;
}

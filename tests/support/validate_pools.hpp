#pragma once

#include <millpond/core/resource_ref.hpp>

namespace millpond::test {

/// Runs the validators of every pool in a stack.
void validate_pools(resource_ref stack);

}  // namespace millpond::test

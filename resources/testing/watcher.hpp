#pragma once

#include <millpond/core/call_watcher.hpp>
#include <millpond/diagnostics/call_stack.hpp>

namespace millpond::detail {

/// Enters in the ledger each block that the program allocates.
[[nodiscard]] call_watcher& ledger_watcher();

/// Lets an interpreter say which of its lines made a watched call. `find` runs with no lock held.
/// Where it returns an empty stack, the native one stands.
void set_caller_finder(call_stack (*find)());

}  // namespace millpond::detail

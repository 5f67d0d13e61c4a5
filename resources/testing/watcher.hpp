#pragma once

#include <millpond/core/call_watcher.hpp>

namespace millpond::detail {

/// Enters in the ledger each block that the program allocates.
[[nodiscard]] call_watcher& ledger_watcher();

}  // namespace millpond::detail

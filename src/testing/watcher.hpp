#pragma once

namespace millpond::detail {

/// From now on the resource of each device enters its blocks in the ledger while that is open.
void watch_device_resources();

}  // namespace millpond::detail

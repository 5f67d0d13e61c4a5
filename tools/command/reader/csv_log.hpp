#pragma once

#include "command/reader/input.hpp"
#include "command/reader/read_log.hpp"

#include <optional>

namespace millpond::detail {

void read_csv_log(input& source, std::optional<int> device, row_sink& sink);

}  // namespace millpond::detail

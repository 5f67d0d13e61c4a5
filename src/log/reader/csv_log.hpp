#pragma once

#include "log/reader/input.hpp"
#include "log/reader/read_log.hpp"

#include <optional>

namespace millpond::detail {

void read_csv_log(input& source, std::optional<int> device, row_sink& sink);

}  // namespace millpond::detail

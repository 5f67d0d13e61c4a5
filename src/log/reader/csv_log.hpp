#pragma once

#include "log/reader/input.hpp"
#include "log/reader/read_log.hpp"

#include <cstddef>
#include <optional>

namespace millpond::detail {

/// How far down the header may be, below titles and blank rows.
inline constexpr std::size_t max_lines_before_header = 1000;

void read_csv_log(input& source, std::optional<int> device, row_sink& sink);

}  // namespace millpond::detail

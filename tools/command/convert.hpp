#pragma once

#include "command/loaded_log.hpp"
#include "command/output/output_file.hpp"

namespace millpond::command {

/// Writes the rows of a log in any form as a millpond log, without holding them all.
void convert(log_source const& source, output_file& file);

}  // namespace millpond::command

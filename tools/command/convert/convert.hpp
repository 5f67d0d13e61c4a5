#pragma once

#include "command/loaded_log.hpp"
#include "command/output/output_file.hpp"

namespace millpond::command {

/// Writes the rows of a log in any form as a millpond log, without holding them all.
void write_csv(log_source const& source, output_file& file);

/// A gzipped profile.proto: by call stack, what was live at the peak, at the last failure and at
/// the end, and what was allocated in all.
void write_pprof(loaded_log const& log, output_file& file);

/// A Perfetto trace: counters of live bytes, the failures, and heap profiles at the peak, the last
/// failure and the end.
void write_perfetto(loaded_log const& log, output_file& file);

}  // namespace millpond::command

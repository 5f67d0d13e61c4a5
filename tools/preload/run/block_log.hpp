#pragma once

#include <millpond/diagnostics/leak_report.hpp>

#include <vector>

namespace millpond::run {

/// Replaces one of the process's files in the run's folder by a log that allocates the blocks. It
/// writes none for no blocks, and throws if it cannot write all.
void write_block_log(char const* infix, int place, std::vector<tracked_allocation> const& blocks);

}  // namespace millpond::run

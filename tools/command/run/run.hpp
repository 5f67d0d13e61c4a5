#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

struct run_options {
  std::vector<std::string> program;  ///< With its arguments.
  std::optional<std::string> log;
  bool finds_leaks = false;
  std::vector<std::string> suppression_files;
  std::optional<std::size_t> limit;
  std::optional<std::string> resource;
  std::size_t top = 0;
};

/// Runs the program under the preloaded library, and reports on standard error. Returns the exit
/// status, or ends by the program's signal. Bad options are refused before the program starts.
[[nodiscard]] int run_watched(run_options const& options);

}  // namespace millpond::command

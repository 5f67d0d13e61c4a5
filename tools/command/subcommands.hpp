#pragma once

#include "command/device_choice.hpp"
#include "command/loaded_log.hpp"
#include "command/run/run.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

enum exit_status : std::uint8_t { success = 0, too_much_memory = 1, bad_input = 2 };

/// The options of all subcommands. Each reads its own.
struct arguments {
  std::vector<std::string> logs;
  std::optional<int> log_device;
  std::vector<std::string> resources;
  device_choice device;
  bool wants_json = false;
  bool wants_threads = false;
  std::size_t warm_passes = 1;
  std::optional<std::size_t> top;
  std::string max_peak;
  std::string format;
  std::string output;
  bool may_overwrite = false;
  run_options run;
  std::optional<std::string> limit;
};

/// These throw for bad input.
exit_status run_program(arguments const& given);  ///< Or whatever status the program ends with.
exit_status run_replay(arguments const& given);
exit_status run_analyze(arguments const& given);
exit_status run_diff(arguments const& given);
exit_status run_tune(arguments const& given);
exit_status run_report(arguments const& given);
exit_status run_convert(arguments const& given);
exit_status run_resources(arguments const& given);
exit_status run_info(arguments const& given);

}  // namespace millpond::command

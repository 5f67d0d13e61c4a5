#include "command/subcommands.hpp"

#include "command/convert.hpp"
#include "command/output/findings.hpp"
#include "command/output/output_file.hpp"
#include "command/output/progress_bar.hpp"
#include "command/output/words.hpp"
#include "command/report/page.hpp"

#include <millpond/config/make_resource.hpp>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <stdexcept>

namespace millpond::command {
namespace {

template <class Findings>
void print(Findings const& findings, arguments const& given) {
  output_file out{"-"};
  out.write(given.wants_json ? as_json(findings) : as_text(findings));
  out.finish();
}

/// Checked before the log is read, which may take a while.
std::vector<std::string> stacks_of(arguments const& given) {
  for (std::string const& stack : given.resources) check_description(stack);
  return given.resources.empty() ? std::vector<std::string>{"pool"} : given.resources;
}

device_in_use device_of(arguments const& given) {
  device_in_use device = choose(given.device);
  if (device.is_fallback && given.wants_json)
    std::fputs("millpond: no GPU was found, so this runs on the simulated device\n", stderr);
  auto const names_async = [](std::string const& stack) {
    return stack.find("async") != std::string::npos;
  };
  if (device.is_simulated && std::ranges::any_of(given.resources, names_async)) {
    std::fputs(
        "millpond: warning: the simulated device does not model what the driver's pool holds, so "
        "`async` needs more on a GPU\n",
        stderr);
  }
  return device;
}

/// A file that holds anything is replaced only if asked, or if `is_remade` says that little is
/// lost.
std::string const& output_of(arguments const& given,
                             bool (*is_remade)(std::string const& path) = nullptr) {
  namespace fs = std::filesystem;
  if (given.output == "-") return given.output;
  std::error_code absent;
  if (fs::equivalent(given.log.path, given.output, absent)) {
    throw std::invalid_argument{"--output names the log itself, which would be lost"};
  }
  if (!given.may_overwrite && fs::is_regular_file(given.output, absent) &&
      !fs::is_empty(given.output) && (is_remade == nullptr || !is_remade(given.output))) {
    throw std::invalid_argument{given.output + " exists: choose another name, or give --overwrite"};
  }
  return given.output;
}

exit_status tell_stops(std::vector<replay_result> const& results) {
  for (replay_result const& result : results) {
    if (result.completed()) continue;
    std::fprintf(stderr, "millpond: %s %s\n", printable(result.resource).c_str(),
                 explain(*result.out_of_memory).c_str());
  }
  return std::ranges::all_of(results, &replay_result::completed) ? success : ran_out_of_memory;
}

}  // namespace

exit_status run_replay(arguments const& given) {
  std::vector<std::string> const stacks = stacks_of(given);
  device_in_use const device = device_of(given);
  loaded_log const log = load(given.log);
  if (log.script.streams.size() > max_replay_streams) {
    std::fprintf(stderr, "millpond: warning: the log's %zu streams take turns on %zu\n",
                 log.script.streams.size(), max_replay_streams);
  }
  replay_findings findings{log, device, {}};
  {
    replayer const replays{log.script, given.wants_threads};
    progress_bar bar{"replaying"};
    auto const progress = [&](double done) {
      bar.show((static_cast<double>(findings.results.size()) + done) /
               static_cast<double>(stacks.size()));
    };
    for (std::string const& stack : stacks)
      findings.results.push_back(replays.run(stack, {given.warm_passes, progress, {}}));
  }
  print(findings, given);
  return tell_stops(findings.results);
}

exit_status run_analyze(arguments const& given) {
  loaded_log const log = load(given.log);
  std::size_t const top = given.top.value_or(given.wants_json ? 1000 : 10);
  print(analysis_findings{log, analyze(log.script, top), top}, given);
  return success;
}

exit_status run_tune(arguments const& given) {
  device_in_use const device = device_of(given);
  std::vector<std::string> const patterns = tuning_patterns(given.resources);
  loaded_log const log = load(given.log);
  tuning_findings const findings{
      log, device, tune(log.script, patterns, {device.memory, !given.device.memory.empty()})};
  print(findings, given);
  return findings.found.recommended ? success : ran_out_of_memory;
}

exit_status run_report(arguments const& given) {
  constexpr std::size_t top = 15;
  std::vector<std::string> const stacks = stacks_of(given);
  if (stacks.size() > max_report_stacks) {
    throw std::invalid_argument{"a report compares at most " + counted(max_report_stacks, "stack")};
  }
  if (given.wants_json && given.output == "-")
    throw std::invalid_argument{"--json and the page cannot both go to standard output"};
  output_file page{output_of(given, &is_report_page)};
  device_in_use const device = device_of(given);
  loaded_log const log = load(given.log);
  report_findings const findings{
      {log, analyze(log.script, top), top},
      device,
      chart(log.script, stacks),
      diagnose(log.script, {device.memory, !given.device.memory.empty()})};
  page.write(report_page(as_json(findings)));
  page.finish();

  replay_findings replays{log, device, {}};
  for (charted_stack const& stack : findings.drawn.stacks) replays.results.push_back(stack.result);
  if (given.output != "-") print(replays, given);
  if (given.output != "-" && !given.wants_json)
    std::printf("\nWrote %s\n", printable(given.output).c_str());
  tell_stops(replays.results);  // the page shows them, and is the result
  return success;
}

exit_status run_convert(arguments const& given) {
  output_file file{output_of(given)};
  convert(given.log, file);
  return success;
}

exit_status run_resources(arguments const& given) {
  print(list_layers(), given);
  return success;
}

exit_status run_info(arguments const& given) {
  print(inspect_setup(given.device), given);
  return success;
}

}  // namespace millpond::command

#include "command/subcommands.hpp"

#include "command/convert/convert.hpp"
#include "command/output/findings.hpp"
#include "command/output/output_file.hpp"
#include "command/output/progress_bar.hpp"
#include "command/output/words.hpp"
#include "command/report/page.hpp"
#include "config/description.hpp"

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

log_source source_of(arguments const& given, std::size_t index = 0) {
  if (std::ranges::count(given.logs, "-") > 1)
    throw std::invalid_argument{"only one log can come from standard input"};
  return {given.logs[index], given.log_device};
}

std::size_t top_of(arguments const& given) {
  return given.top.value_or(given.wants_json ? 1000 : 10);
}

/// Spelled as in a stack description. Empty if the option was left out.
std::optional<std::size_t> size_of(std::string const& option, std::string const& text) {
  if (text.empty()) return std::nullopt;
  try {
    detail::stack_plan const plan =
        detail::parse_description("limiting(" + text + ")", detail::stack_form::adaptors_only);
    std::size_t const bytes = plan.layers.front().options.amount("limit").value_or(0).bytes(0);
    if (bytes != 0) return bytes;
  } catch (std::invalid_argument const&) {
    // Its message would quote a description that the user never wrote.
  }
  throw std::invalid_argument{option + " takes a size above zero, such as 16GiB, and not \"" +
                              printable(text) + "\""};
}

/// Checked before the log is read, which may take a while.
std::vector<std::string> stacks_of(arguments const& given) {
  for (std::string const& stack : given.resources) check_description(stack);
  return given.resources.empty() ? std::vector<std::string>{"pool"} : given.resources;
}

device_in_use device_of(arguments const& given,
                        std::optional<std::size_t> usual_memory = std::nullopt) {
  device_in_use device = choose(given.device, usual_memory);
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
  if (fs::equivalent(given.logs.front(), given.output, absent)) {
    throw std::invalid_argument{"--output names the log itself, which would be lost"};
  }
  if (!given.may_overwrite && fs::is_regular_file(given.output, absent) &&
      !fs::is_empty(given.output) && (is_remade == nullptr || !is_remade(given.output))) {
    throw std::invalid_argument{given.output + " exists: choose another name, or give --overwrite"};
  }
  return given.output;
}

exit_status tell_stops(replay_findings const& findings) {
  std::vector<replay_result> const& results = findings.results;
  for (replay_result const& result : results) {
    if (result.completed()) continue;
    std::fprintf(stderr, "millpond: %s %s\n", printable(result.resource).c_str(),
                 explain(*result.out_of_memory).c_str());
  }
  if (std::ranges::all_of(results, &replay_result::completed)) return success;
  if (findings.device.address_limit)
    std::fprintf(stderr, "millpond: %s\n", host_limit_words(findings.device).c_str());
  return too_much_memory;
}

}  // namespace

exit_status run_program(arguments const& given) {
  run_options options = given.run;
  if (options.program.empty())
    throw std::invalid_argument{"name the program to run, as in: millpond run -- ./solver"};
  if (options.program.front().starts_with('-'))
    throw std::invalid_argument{"run has no option " + printable(options.program.front())};
  if (given.limit) options.limit = size_of("--limit", given.limit->empty() ? " " : *given.limit);
  options.top = top_of(given);
  return static_cast<exit_status>(run_watched(options));
}

exit_status run_replay(arguments const& given) {
  std::vector<std::string> const stacks = stacks_of(given);
  device_in_use const device = device_of(given);
  loaded_log const log = load(source_of(given));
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
  return tell_stops(findings);
}

exit_status run_analyze(arguments const& given) {
  std::optional<std::size_t> const device_memory = size_of("--device-memory", given.device.memory);
  std::size_t const max_peak = size_of("--max-peak", given.max_peak).value_or(2 * max_request);
  std::size_t const top = top_of(given);
  job_findings job;
  for (std::size_t index = 0; index < given.logs.size(); ++index) {
    loaded_log const log = load(source_of(given, index));
    health const diagnosed = diagnose(log, device_memory);
    job_findings::member& member = job.members.emplace_back();
    if (given.logs.size() == 1) {
      member.profile = {log.name, log.script.peak_live_bytes};
      print(analysis_findings{log, analyze(log, top), diagnosed, top}, given);
      break;
    }
    member = {profile_peak(log), log.script.live_at_end_bytes, 0, log.script.failures.size()};
    for (pile const& each : diagnosed.piles) member.piled_bytes += each.total.bytes;
    if (diagnosed.failure) member.cause = diagnosed.failure->cause;
  }
  std::vector<peak_profile const*> by_peak;
  by_peak.reserve(job.members.size());
  for (job_findings::member const& each : job.members) by_peak.push_back(&each.profile);
  std::ranges::stable_sort(by_peak, std::greater{}, &peak_profile::peak_bytes);
  peak_profile const& largest = *by_peak.front();
  if (by_peak.size() > 1) {
    job.largest = compare(*by_peak[(by_peak.size() + 1) / 2], largest, top);
    print(job, given);
  }
  if (largest.peak_bytes <= max_peak) return success;
  std::fprintf(stderr, "millpond: %s peaks at %s, which is %s over --max-peak\n",
               printable(largest.log).c_str(), format_bytes(largest.peak_bytes).c_str(),
               format_bytes(largest.peak_bytes - max_peak).c_str());
  return too_much_memory;
}

exit_status run_diff(arguments const& given) {
  peak_profile const before = profile_peak(load(source_of(given, 0)));
  peak_profile const after = profile_peak(load(source_of(given, 1)));
  print(compare(before, after, top_of(given)), given);
  return success;
}

exit_status run_tune(arguments const& given) {
  std::optional<std::size_t> const device_memory = size_of("--device-memory", given.device.memory);
  std::vector<std::string> const patterns = tuning_patterns(given.resources);
  loaded_log const log = load(source_of(given));
  device_in_use const device = device_of(given, logged_device_memory(log.script));
  tuning_findings const findings{log, device, tune(log, patterns, device_memory)};
  print(findings, given);
  if (!findings.found.has_fitting_stack()) return too_much_memory;
  if (device.address_limit)  // it may have made some sizes fail
    std::fprintf(stderr, "millpond: warning: %s\n", host_limit_words(device).c_str());
  return success;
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
  loaded_log const log = load(source_of(given));
  report_findings findings{
      {log, analyze(log, top), diagnose(log, size_of("--device-memory", given.device.memory)), top},
      device,
      chart(log.script, stacks)};
  findings.traced = trace_flames(log, findings.drawn.blocks);
  page.write(report_page(as_json(findings)));
  page.finish();

  replay_findings replays{log, device, {}};
  for (charted_stack const& stack : findings.drawn.stacks) replays.results.push_back(stack.result);
  if (given.output != "-") print(replays, given);
  if (given.output != "-" && !given.wants_json)
    std::printf("\nWrote %s\n", printable(given.output).c_str());
  tell_stops(replays);  // the page shows them, and is the result
  return success;
}

exit_status run_convert(arguments const& given) {
  output_file file{output_of(given)};
  auto const is_chosen = [&](char const* format, char const* ending, char const* other_ending) {
    return given.format.empty()
               ? given.output.ends_with(ending) || given.output.ends_with(other_ending)
               : given.format == format;
  };
  if (is_chosen("pprof", ".pb.gz", ".pprof")) {
    write_pprof(load(source_of(given)), file);
  } else if (is_chosen("perfetto", ".pftrace", ".perfetto-trace")) {
    write_perfetto(load(source_of(given)), file);
  } else {
    write_csv(source_of(given), file);
  }
  file.finish();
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

// What `replay` and `tune` print.

#include "command/output/findings.hpp"
#include "command/output/log_text.hpp"
#include "command/output/words.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

namespace millpond::command {
namespace {

std::string ratio(std::size_t bytes, std::size_t base) {
  return base == 0
             ? "-"
             : absl::StrFormat("%.3f", static_cast<double>(bytes) / static_cast<double>(base));
}

std::string nanoseconds(std::optional<double> time) {
  return time ? grouped(static_cast<std::size_t>(std::llround(*time))) : "-";
}

std::string retries_text(replay_findings const& findings) {
  constexpr std::size_t most = 10;
  log_script const& script = findings.log.script;
  if (script.failures.empty()) return {};
  table rows{"rrll"};
  rows.add({"line", "size", "stack", "now"});
  for (std::size_t index = 0; index < std::min(most, script.failures.size()); ++index) {
    std::size_t const failed = script.failures[index].step;
    for (replay_result const& result : findings.results) {
      char const* const outcome = index >= result.retries.size() ? "not reached"
                                  : result.retries[index]        ? "would succeed"
                                                                 : "still fails";
      rows.add({std::to_string(script.line_of(failed)), format_bytes(script.steps[failed].bytes),
                printable(result.resource), outcome});
    }
  }
  return section(counted(script.failures.size(), "request") + " failed in the log", rows);
}

}  // namespace

std::string explain(replay_stop const& stop) {
  if (!stop.line) return "could not be built: " + stop.message;
  return absl::StrCat("failed at the row on line ", *stop.line,
                      stop.pass != 0 ? absl::StrCat(", in warm pass ", stop.pass) : "", ": ",
                      stop.message);
}

std::string as_text(replay_findings const& findings) {
  table rows{"llrrrr"};
  rows.add({"stack", "result", "peak reserved", "over live", "cold ns/call", "warm ns/call"});
  for (replay_result const& result : findings.results) {
    std::string outcome = "completed";
    if (auto const& stop = result.out_of_memory)
      outcome = stop->line ? absl::StrCat("out of memory, line ", *stop->line) : "out of memory";
    rows.add({printable(result.resource), outcome, format_bytes(result.peak_reserved_bytes),
              result.completed()
                  ? ratio(result.peak_reserved_bytes, findings.log.script.peak_live_bytes)
                  : "-",
              nanoseconds(result.cold_ns_per_call), nanoseconds(result.warm_ns_per_call)});
  }
  return absl::StrCat(summary_of(findings.log).add({"device", findings.device.describe()}).text(),
                      "\n", rows.text(), retries_text(findings));
}

std::string host_limit_words(device_in_use const& device) {
  if (!device.address_limit) return {};
  return absl::StrCat("The host limits this process to ", format_bytes(*device.address_limit),
                      " of addresses (ulimit -v), and the device's memory counts against that. "
                      "Raise the limit, and try again.");
}

std::string advice(tuning_findings const& findings) {
  tuning const& found = findings.found;
  auto const& failure = found.diagnosed.failure;
  std::string const ceiling = format_bytes(found.ceiling);
  if (!found.has_fitting_stack()) {
    if (findings.device.address_limit && found.needed_bytes <= found.ceiling)
      return host_limit_words(findings.device);
    return absl::StrCat("No stack finishes in the ", ceiling, " that this device offers.",
                        found.lacks_device_memory
                            ? " If the program's was larger, give its size with --device-memory."
                            : "");
  }
  if (!found.recommended) {
    return "No setting is advised: the device had no room for the request that failed, and the "
           "table leaves it out.";
  }
  std::string text;
  if (failure && failure->cause == failure_cause::leak)
    text = "While the leak stays, a setting only puts the failure off. ";
  if (findings.log.script.dropped_calls != 0)
    absl::StrAppend(&text, "The record starts late, so earlier work may have needed more. ");
  if (failure && found.lacks_device_memory)
    absl::StrAppend(&text, "The log does not tell whether its own device has this much. ");
  return absl::StrCat(text, "With room to spare, this finishes at ",
                      nanoseconds(found.recommended->warm_ns_per_call), " ns a call:");
}

std::string as_text(tuning_findings const& findings) {
  tuning const& found = findings.found;
  table summary = summary_of(findings.log);
  if (found.needed_bytes != findings.log.script.peak_live_bytes) {
    summary.add({"needed", format_bytes(found.needed_bytes) + ", with the request that failed"});
  }
  table rows{"lrrrr"};
  rows.add({"stack", "least memory", "over live", "cold ns/call", "warm ns/call"});
  for (tuned_stack const& stack : found.stacks) {
    if (!stack.least_bytes) {
      rows.add({printable(stack.pattern), "does not fit"});
      continue;
    }
    rows.add({printable(stack.at_least.resource), format_bytes(*stack.least_bytes),
              ratio(*stack.least_bytes, found.needed_bytes),
              nanoseconds(stack.at_least.cold_ns_per_call),
              nanoseconds(stack.at_least.warm_ns_per_call)});
  }
  return absl::StrCat(
      summary.add({"device", findings.device.describe()}).text(), "\n", rows.text(),
      health_text(findings.log, found.diagnosed), "\n", advice(findings), "\n",
      found.recommended ? environment_line(found.recommended->resource) + "\n" : "");
}

std::string environment_line(std::string const& resource) {
  return "MILLPOND_RESOURCE='" + absl::StrReplaceAll(resource, {{"'", "'\\''"}}) + "'";
}

}  // namespace millpond::command

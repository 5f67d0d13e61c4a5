#include "command/output/findings.hpp"
#include "command/output/table.hpp"
#include "command/output/words.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace millpond::command {
namespace {

constexpr std::size_t longest_label = 80;

table summary_of(loaded_log const& log) {
  log_script const& script = log.script;
  table lines{"ll"};
  lines.add({"log", printable(log.name)});
  lines.add({"calls", absl::StrCat(counted(script.allocations, "allocation"), " in ",
                                   counted(script.rows, "row"), ", on ",
                                   counted(script.streams.size(), "stream"), " and ",
                                   counted(script.threads.size(), "thread"))});
  lines.add({"live", absl::StrCat(format_bytes(script.peak_live_bytes), " at the peak, ",
                                  format_bytes(script.live_at_end_bytes), " at the end")});
  if (!script.stack.empty()) lines.add({"logged on", printable(script.stack)});
  return lines;
}

std::string ratio(std::size_t bytes, std::size_t base) {
  return base == 0
             ? "-"
             : absl::StrFormat("%.3f", static_cast<double>(bytes) / static_cast<double>(base));
}

std::string nanoseconds(std::optional<double> time) {
  return time ? grouped(static_cast<std::size_t>(std::llround(*time))) : "-";
}

std::string section(std::string const& title, table const& body) {
  return absl::StrCat("\n", title, "\n", body.text("  "));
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

std::string live_set_text(log_script const& script, std::string const& when, live_set const& live) {
  if (live.total.count == 0) return absl::StrCat("\n", when, ": nothing\n");
  table rows{"rrrrll"};
  rows.add(
      {"total", "blocks", "each", "first line", "stream", script.labels.size() > 1 ? "label" : ""});
  for (holder const& held : live.largest) {
    step const first = script.steps[held.first_step];
    rows.add({format_bytes(held.total.bytes), grouped(held.total.count), format_bytes(first.bytes),
              std::to_string(script.line_of(held.first_step)), stream_name(script, first.stream),
              printable(script.labels[script.context_of(held.first_step).label], longest_label)});
  }
  std::size_t const unlisted = live.holder_count - live.largest.size();
  return section(absl::StrCat(when, ": ", format_bytes(live.total.bytes), " in ",
                              counted(live.total.count, "block")),
                 rows) +
         (unlisted != 0 ? absl::StrCat("  and ", counted(unlisted, "smaller group"), "\n") : "");
}

std::string histogram_text(std::string const& title, std::span<histogram_bin const> bins,
                           std::string (*bound)(std::uint64_t)) {
  if (bins.empty()) return {};
  constexpr std::size_t width = 30;
  std::size_t const most =
      std::ranges::max(bins, {}, [](auto const& bin) { return bin.total.count; }).total.count;
  table rows{"rrrl"};
  rows.add({"up to", "blocks", "bytes"});
  for (histogram_bin const& bin : bins) {
    if (bin.total.count == 0) continue;
    rows.add({bound(bin.up_to), grouped(bin.total.count), format_bytes(bin.total.bytes),
              std::string((bin.total.count * width + most - 1) / most, '#')});
  }
  return section(title, rows);
}

std::string failures_text(log_script const& script, std::size_t top) {
  if (script.failures.empty()) return "\nFailures: none\n";
  auto const known = [](std::optional<std::size_t> bytes) {
    return bytes ? format_bytes(*bytes) : "-";
  };
  table rows{"rrrrrrl"};
  rows.add({"line", "request", "live", "reserved", "cap", "device free",
            script.labels.size() > 1 ? "label" : ""});
  for (auto const& failure :
       std::span{script.failures}.first(std::min(top, script.failures.size()))) {
    rows.add({std::to_string(script.line_of(failure.step)),
              format_bytes(script.steps[failure.step].bytes), format_bytes(failure.live),
              known(failure.facts.reserved), known(failure.facts.cap),
              known(failure.facts.device_free),
              printable(script.labels[script.context_of(failure.step).label], longest_label)});
  }
  return section("Failures: " + grouped(script.failures.size()), rows);
}

std::string diagnosis_text(diagnosis const& found) {
  std::string const cause =
      absl::StrReplaceAll(found.cause, {{"need", "true need"},
                                        {"outside", "memory used outside the stack"},
                                        {"leak", "a leak"},
                                        {"limit", "a limit"}});
  return absl::StrCat("\n",
                      found.ends_the_log ? "The log ends out of memory"
                                         : "The program went on after it ran out of memory",
                      " on line ", found.line, ". Cause: ", cause, ".\n",
                      printable(found.explanation), "\n");
}

}  // namespace

std::string explain(replay_stop const& stop) {
  if (stop.line == 0) return "could not be built: " + stop.message;
  return absl::StrCat("failed at the row on line ", stop.line,
                      stop.pass != 0 ? absl::StrCat(", in warm pass ", stop.pass) : "", ": ",
                      stop.message);
}

std::string as_text(replay_findings const& findings) {
  table rows{"llrrrr"};
  rows.add({"stack", "result", "peak reserved", "over live", "cold ns/call", "warm ns/call"});
  for (replay_result const& result : findings.results) {
    std::string outcome = "completed";
    if (auto const& stop = result.out_of_memory)
      outcome =
          stop->line == 0 ? "out of memory" : absl::StrCat("out of memory, line ", stop->line);
    rows.add({printable(result.resource), outcome, format_bytes(result.peak_reserved_bytes),
              result.completed()
                  ? ratio(result.peak_reserved_bytes, findings.log.script.peak_live_bytes)
                  : "-",
              nanoseconds(result.cold_ns_per_call), nanoseconds(result.warm_ns_per_call)});
  }
  return absl::StrCat(summary_of(findings.log).add({"device", findings.device.describe()}).text(),
                      "\n", rows.text(), retries_text(findings));
}

std::string as_text(analysis_findings const& findings) {
  log_script const& script = findings.log.script;
  analysis const& found = findings.found;
  table summary = summary_of(findings.log);
  if (script.steps.empty()) return summary.text();
  summary.add({"in all", absl::StrCat(format_bytes(found.allocated.bytes), " allocated in ",
                                      duration_words(script.origins.back().microseconds))});

  table streams{"lrrrr"};
  streams.add({"stream", "allocations", "bytes", "frees", "of other streams' blocks"});
  for (stream_summary const& each : found.streams) {
    streams.add({stream_name(script, each.stream), grouped(each.allocated.count),
                 format_bytes(each.allocated.bytes), grouped(each.frees),
                 grouped(each.foreign_frees)});
  }
  table labels{"rrrrl"};
  labels.add({"at the peak", "at the end", "allocations", "bytes", "label"});
  for (label_summary const& each : found.labels) {
    labels.add({format_bytes(each.at_peak), format_bytes(each.at_end),
                grouped(each.allocated.count), format_bytes(each.allocated.bytes),
                each.label == 0 ? "(none)" : printable(script.labels[each.label], longest_label)});
  }
  std::string const peak =
      absl::StrCat("Live at the peak (line ", script.line_of(script.peak_step), ", after ",
                   duration_words(script.origins[script.peak_step].microseconds), ")");
  return absl::StrCat(
      summary.text(), live_set_text(script, peak, found.at_peak),
      live_set_text(script, "Leaks, or live at the end", found.at_end),
      histogram_text("Sizes", found.sizes, [](std::uint64_t bytes) { return format_bytes(bytes); }),
      histogram_text("Lifetimes", found.lifetimes, &duration_words), section("Streams", streams),
      found.labels.empty() ? "\nLabels: none\n" : section("Labels", labels),
      failures_text(script, findings.top));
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
  std::string advice = "\nNo stack finishes on this device.\n";
  if (found.recommended) {
    advice = absl::StrCat("\nWith room to spare, this finishes at ",
                          nanoseconds(found.recommended->warm_ns_per_call), " ns a call:\n",
                          environment_line(found.recommended->resource), "\n");
  }
  return absl::StrCat(summary.add({"device", findings.device.describe()}).text(), "\n", rows.text(),
                      found.failure ? diagnosis_text(*found.failure) : "", advice);
}

std::string environment_line(std::string const& resource) {
  return "MILLPOND_RESOURCE='" + absl::StrReplaceAll(resource, {{"'", "'\\''"}}) + "'";
}

}  // namespace millpond::command

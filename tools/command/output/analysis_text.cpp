#include "command/output/findings.hpp"
#include "command/output/log_text.hpp"
#include "command/output/words.hpp"
#include "command/reader/call_site.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <span>

namespace millpond::command {
namespace {

std::string site_heading(loaded_log const& log) {
  if (log.script.call_stacks.frame_count() != 0) return "site";
  return log.sites.size() > 1 ? "label" : "";
}

std::string site_words(loaded_log const& log, std::size_t step) {
  return printable(log.sites[log.site_of(step)].name, longest_name);
}

std::string live_set_text(loaded_log const& log, std::string const& when, live_set const& live) {
  if (live.total.count == 0) return absl::StrCat("\n", when, ": nothing\n");
  log_script const& script = log.script;
  table rows{"rrrrll"};
  rows.add({"total", "blocks", "each", "first line", "stream", site_heading(log)});
  for (holder const& held : live.largest) {
    step const first = script.steps[held.first_step];
    rows.add({format_bytes(held.total.bytes), grouped(held.total.count),
              held.has_one_size ? format_bytes(first.bytes) : "varies",
              held.first_step < script.older_steps
                  ? "older"
                  : std::to_string(script.line_of(held.first_step)),
              held.has_one_stream ? stream_name(script, first.stream) : "several",
              site_words(log, held.first_step)});
    for (library_share const& library : held.libraries) {
      std::string const line = detail::describe(script.call_stacks.frame(library.frame));
      rows.add({"", "", "", "", "",
                absl::StrCat("  ", printable(line, longest_name),
                             library.total.count == held.total.count
                                 ? ""
                                 : " (" + format_bytes(library.total.bytes) + ")")});
    }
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

std::string failures_text(loaded_log const& log, std::size_t top) {
  log_script const& script = log.script;
  if (script.failures.empty()) return "\nFailures: none\n";
  auto const known = [](std::optional<std::size_t> bytes) {
    return bytes ? format_bytes(*bytes) : "-";
  };
  table rows{"rrrrrrl"};
  rows.add({"line", "request", "live", "reserved", "cap", "device free", site_heading(log)});
  for (auto const& failure :
       std::span{script.failures}.first(std::min(top, script.failures.size()))) {
    rows.add({std::to_string(script.line_of(failure.step)),
              format_bytes(script.steps[failure.step].bytes), format_bytes(failure.live),
              known(failure.facts.reserved), known(failure.facts.cap),
              known(failure.facts.device_free), site_words(log, failure.step)});
  }
  return section("Failures: " + grouped(script.failures.size()), rows);
}

}  // namespace

std::string as_text(analysis_findings const& findings) {
  loaded_log const& log = findings.log;
  log_script const& script = log.script;
  analysis const& found = findings.found;
  table summary = summary_of(log);
  if (script.steps.empty()) return summary.text();
  summary.add({"in all", absl::StrCat(format_bytes(found.allocated.bytes), " allocated in ",
                                      duration_words(script.origins.back().microseconds))});
  if (found.older.count != 0) {
    summary.add({"older", absl::StrCat(format_bytes(found.older.bytes), " in ",
                                       counted(found.older.count, "block"),
                                       ", live before the record began")});
  }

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
                each.label == 0 ? "(none)" : printable(script.labels[each.label], longest_name)});
  }
  std::string const peak =
      absl::StrCat("Live at the peak (line ", script.line_of(script.peak_step), ", after ",
                   duration_words(script.origins[script.peak_step].microseconds), ")");
  return absl::StrCat(
      summary.text(), health_text(log, findings.diagnosed), live_set_text(log, peak, found.at_peak),
      script.failures.empty() ? ""
                              : live_set_text(log, "Live at the last failure", found.at_failure),
      live_set_text(log, "Leaks, or live at the end", found.at_end),
      histogram_text("Sizes", found.sizes, [](std::uint64_t bytes) { return format_bytes(bytes); }),
      histogram_text("Lifetimes", found.lifetimes, &duration_words), section("Streams", streams),
      found.labels.empty() ? "\nLabels: none\n" : section("Labels", labels),
      failures_text(log, findings.top));
}

}  // namespace millpond::command

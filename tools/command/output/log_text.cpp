#include "command/output/log_text.hpp"

#include "command/output/findings.hpp"
#include "command/output/words.hpp"

#include <absl/strings/str_cat.h>

#include <array>

namespace millpond::command {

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

std::string section(std::string const& title, table const& body) {
  return absl::StrCat("\n", title, "\n", body.text("  "));
}

char const* name_of(failure_cause cause) noexcept {
  static constexpr std::array names{"leak", "need", "outside", "limit", "fragmentation", "unknown"};
  return names[static_cast<std::size_t>(cause)];
}

std::string health_text(loaded_log const& log, health const& diagnosed) {
  static constexpr std::array causes{"a leak",  "true need",     "memory used outside the stack",
                                     "a limit", "fragmentation", "unknown"};
  auto const& failure = diagnosed.failure;
  if (!failure) {
    return diagnosed.piles.empty()
               ? ""
               : absl::StrCat("\n", printable(describe_piles(log, diagnosed.piles)), "\n");
  }
  std::string const& site = log.sites[log.site_of(failure->step)].name;
  return absl::StrCat("\n",
                      failure->ends_the_log ? "The log ends out of memory"
                                            : "The program went on after it ran out of memory",
                      " on line ", log.script.line_of(failure->step),
                      site.empty() ? "" : " (" + printable(site, longest_name) + ")",
                      ". Cause: ", causes[static_cast<std::size_t>(failure->cause)], ".\n",
                      printable(failure->explanation), "\n");
}

}  // namespace millpond::command

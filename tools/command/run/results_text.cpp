#include "command/output/log_text.hpp"
#include "command/output/words.hpp"
#include "command/run/blame.hpp"
#include "command/run/results.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <span>

namespace millpond::command {
namespace {

std::string name_of(process_results const& process) {
  return absl::StrCat(printable(process.command, longest_name), " (process ", process.pid, ")");
}

std::string name_of(place_results const& place) {
  return place.place == run::host_place ? "pinned memory" : absl::StrCat("device ", place.place);
}

std::string amount(tally total) {
  return absl::StrCat(format_bytes(total.bytes), " in ", counted(total.count, "block"));
}

std::size_t bytes_for_libraries(log_script const& script) {
  std::vector<std::size_t> by_stack(script.call_stacks.stack_count());
  for (std::size_t index = 0; index < script.steps.size(); ++index)
    by_stack[script.context_of(index).call_stack] += script.steps[index].bytes;
  std::size_t bytes = 0;
  for (std::size_t number = 0; number < by_stack.size(); ++number) {
    if (blame_for(script.call_stacks.frames_of(number)).is_for_library) bytes += by_stack[number];
  }
  return bytes;
}

std::string holders_text(place_results const& place, std::size_t top) {
  if (place.peak_log.empty())
    return place.figures.peak != 0 ? "    the process ended before it saved who held that\n" : "";
  loaded_log const log = load({place.peak_log});
  live_set const live = survey(log, log.script.steps.size(), top);
  table rows{"rrl"};
  for (holder const& held : live.largest) {
    rows.add({format_bytes(held.total.bytes), counted(held.total.count, "block"),
              printable(log.sites[log.site_of(held.first_step)].name, longest_name)});
  }
  std::string text = rows.text("    ");
  if (std::size_t const unlisted = live.holder_count - live.largest.size(); unlisted != 0)
    absl::StrAppend(&text, "    and ", counted(unlisted, "smaller site"), "\n");
  if (std::size_t const bytes = bytes_for_libraries(log.script); bytes != 0)
    absl::StrAppend(&text, "    ", format_bytes(bytes), " of that is for CUDA's libraries\n");
  if (live.total.bytes != place.figures.peak)
    absl::StrAppend(&text, "    as it stood at ", format_bytes(live.total.bytes), "\n");
  return text;
}

std::string place_text(place_results const& place, std::size_t top) {
  run::place_figures const& figures = place.figures;
  std::string text = absl::StrCat(
      "  ", name_of(place), ": a peak of ", format_bytes(figures.peak),
      figures.failures != 0 ? ", and " + counted(figures.failures, "failed request") : "", "\n",
      holders_text(place, top));
  if (figures.used_bytes > figures.seen_bytes) {
    absl::StrAppend(&text, "    ", format_bytes(figures.used_bytes - figures.seen_bytes),
                    " of the ", format_bytes(figures.used_bytes),
                    " in use is unaccounted for: CUDA's own, or other processes'\n");
  }
  return text;
}

std::string process_text(process_results const& process, std::size_t top) {
  std::string text = absl::StrCat("millpond: ", name_of(process), " spent ",
                                  duration_words(process.nanoseconds / 1000), " in ",
                                  counted(process.calls, "call"), " to allocate and free\n");
  for (place_results const& place : process.places) text += place_text(place, top);
  return text;
}

std::string printable_lines(std::string const& text) {
  return absl::StrJoin(absl::StrSplit(text, '\n'), "\n", [](std::string* out, auto line) {
    out->append(printable(std::string{line}));
  });
}

std::string leaks_text(run_results const& results, std::size_t top) {
  std::string text;
  std::size_t leaking = 0;
  std::size_t checked = 0;
  for (process_results const& process : results.processes) {
    checked += process.has_exited ? 1 : 0;
    if (!process.has_leaks() || ++leaking > top) continue;
    for (place_results const& place : process.places) {
      if (place.leaks.empty()) continue;
      absl::StrAppend(&text, "\nmillpond: ", name_of(process), ", ", name_of(place), ": leaked ",
                      printable_lines(place.leaks.describe(top)), "\n\n");
    }
  }
  if (checked == 0) return text;
  absl::StrAppend(&text, "millpond: ", leaking == 0 ? "no leaks in " : "leaks in ",
                  leaking == 0 ? "" : grouped(leaking) + " of ", grouped(checked),
                  checked == 1 ? " process" : " processes");
  if (results.kept_on_purpose.count != 0)
    absl::StrAppend(&text, "; libraries kept ", amount(results.kept_on_purpose));
  if (results.suppressed.count != 0)
    absl::StrAppend(&text, "; suppressed ", amount(results.suppressed));
  return text + "\n";
}

void add_lines(std::string& text, char const* prefix, std::span<std::string const> lines,
               std::size_t top) {
  for (std::string const& line : lines.first(std::min(top, lines.size())))
    absl::StrAppend(&text, "millpond: ", prefix, printable(line), "\n");
  if (lines.size() > top)
    absl::StrAppend(&text, "millpond: ", prefix, "and ", grouped(lines.size() - top), " more\n");
}

}  // namespace

std::string as_text(run_results const& results, bool has_checked_leaks, std::size_t top) {
  std::string text;
  std::vector<std::string> unfinished;
  std::size_t count = 0;
  for (process_results const& process : results.processes) {
    if (++count <= top) text += process_text(process, top);
    if (has_checked_leaks && !process.has_exited)
      unfinished.push_back(name_of(process) +
                           " did not reach exit(), and was not checked for leaks");
  }
  if (count > top) absl::StrAppend(&text, "millpond: and ", count - top, " with smaller peaks\n");
  if (count == 0) text += "millpond: no process allocated CUDA memory\n";
  add_lines(text, "log: ", results.logs, top);
  add_lines(text, "note: ", unfinished, top);
  add_lines(text, "note: ", results.notes, results.notes.size());
  add_lines(text, "error: ", results.errors, top);
  return has_checked_leaks ? text + leaks_text(results, top) : text;
}

}  // namespace millpond::command

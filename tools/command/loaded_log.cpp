#include "command/loaded_log.hpp"

#include "command/output/progress_bar.hpp"
#include "command/reader/read_log.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <utility>

namespace millpond::command {
namespace {

std::vector<std::string> warnings_of(detail::log_oddities const& odd) {
  std::vector<std::string> warnings;
  auto const add = [&](detail::oddity found, char const* one, char const* many,
                       char const* outcome) {
    if (found.count == 0) return;
    bool const is_one = found.count == 1;
    warnings.push_back(absl::StrCat(found.count, " ", is_one ? one : many,
                                    is_one ? " (line " : " (first on line ", found.first_line,
                                    "): ", outcome));
  };
  add(odd.unmatched_frees, "unmatched free", "unmatched frees",
      "skipped, as the block is older than the log or was freed before");
  add(odd.missing_frees, "allocation at an address that was still live",
      "allocations at an address that was still live", "the block before is taken as freed there");
  add(odd.wrong_size_frees, "free with another size than its allocation",
      "frees with another size than their allocation", "the allocation's size is used");
  add(odd.other_lines, "line that is no row", "lines that are no rows", "passed over");
  add(odd.cut_rows, "cut last row", "cut last rows",
      "skipped, as the file ends in the middle of it");
  add(odd.unreadable_times, "time that is not HH:MM:SS", "times that are not HH:MM:SS",
      "sizes and order stand, but durations are too short");
  add(odd.backward_times, "time before that of the row above", "times before that of the row above",
      "the rows are taken in the file's order");
  return warnings;
}

}  // namespace

loaded_log load(log_source const& source) {
  log_script script = [&] {
    progress_bar bar{"reading"};
    return detail::read_log(source.path, {source.device, [&](double done) { bar.show(done); }});
  }();
  std::vector<std::string> warnings = warnings_of(script.oddities);
  for (std::string const& warning : warnings)
    std::fprintf(stderr, "millpond: warning: %s\n", warning.c_str());
  return {source.path == "-" ? "standard input" : source.path, std::move(script),
          std::move(warnings)};
}

std::vector<std::uint32_t> live_after(log_script const& script, std::size_t done) {
  constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();
  std::vector<std::uint32_t> born(script.slots, none);
  for (std::uint32_t index = 0; index < done; ++index) {
    step const& next = script.steps[index];
    if (next.kind == step_kind::allocate) born[next.slot] = index;
    if (next.kind == step_kind::free) born[next.slot] = none;
  }
  std::erase(born, none);
  std::ranges::sort(born);
  return born;
}

std::string stream_name(log_script const& script, std::size_t stream) {
  detail::script_stream const& named = script.streams[stream];
  switch (named.kind) {
    case detail::stream_kind::legacy:
      return "default";
    case detail::stream_kind::synchronous:
      return "synchronous";
    case detail::stream_kind::per_thread:
      return absl::StrCat("per-thread ", script.threads[named.thread]);
    case detail::stream_kind::created:
      break;
  }
  return absl::StrCat("0x", absl::Hex(named.logged.handle),
                      named.logged.id != 0 ? absl::StrCat("/", named.logged.id) : "");
}

}  // namespace millpond::command

// What `diff` prints, and `analyze` for several logs.

#include "command/output/findings.hpp"
#include "command/output/log_text.hpp"
#include "command/output/words.hpp"

#include <absl/strings/str_cat.h>

#include <cstdlib>

namespace millpond::command {
namespace {

std::string signed_bytes(std::int64_t bytes) {
  return absl::StrCat(bytes < 0 ? "-" : "+",
                      format_bytes(static_cast<std::size_t>(std::abs(bytes))));
}

std::string peak_change(comparison const& found) {
  return signed_bytes(static_cast<std::int64_t>(found.after_peak - found.before_peak));
}

std::string changes_text(comparison const& found, char const* before, char const* after) {
  if (found.largest.empty()) return "\nEach site holds as much at both peaks.\n";
  table rows{"rrrrl"};
  rows.add({"change", before, after, "blocks", "site"});
  for (site_change const& each : found.largest) {
    std::string site =
        printable(each.after_name.value_or(each.before_name.value_or("")), longest_name);
    if (each.before_name && each.after_name && each.before_name != each.after_name)
      absl::StrAppend(&site, " (was ", printable(*each.before_name, longest_name), ")");
    rows.add({signed_bytes(each.bytes()), format_bytes(each.before.bytes),
              format_bytes(each.after.bytes),
              absl::StrCat(grouped(each.before.count), " > ", grouped(each.after.count)), site});
  }
  std::size_t const unlisted = found.change_count - found.largest.size();
  return section("Sites that differ at the peak", rows) +
         (unlisted != 0 ? absl::StrCat("  and ", counted(unlisted, "smaller change"), "\n") : "");
}

}  // namespace

std::string as_text(comparison const& found) {
  table peaks{"lrl"};
  peaks.add({"before", format_bytes(found.before_peak), printable(found.before_log)});
  peaks.add({"after", format_bytes(found.after_peak), printable(found.after_log)});
  peaks.add({"change", peak_change(found)});
  return peaks.text() + changes_text(found, "before", "after");
}

std::string as_text(job_findings const& findings) {
  table rows{"lrrrrl"};
  rows.add({"log", "peak", "at the end", "piled up", "failures", "cause"});
  for (job_findings::member const& each : findings.members) {
    rows.add({printable(each.profile.log), format_bytes(each.profile.peak_bytes),
              format_bytes(each.live_at_end_bytes),
              each.piled_bytes != 0 ? format_bytes(each.piled_bytes) : "-",
              grouped(each.failed_requests), each.cause ? name_of(*each.cause) : "-"});
  }
  comparison const& largest = findings.largest;
  return absl::StrCat(rows.text(), "\nThe largest peak is in ", printable(largest.after_log), ": ",
                      peak_change(largest), " over ", printable(largest.before_log),
                      ", the median of the others.\n", changes_text(largest, "median", "largest"));
}

}  // namespace millpond::command

#include "command/run/suppressions.hpp"

#include "command/output/words.hpp"
#include "command/reader/bad_log.hpp"
#include "command/reader/input.hpp"

#include <millpond/core/units.hpp>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

namespace millpond::command {
namespace {

constexpr std::size_t largest_file = 1_MiB;

std::string text_of(std::string const& file) try {
  detail::input source{file, largest_file / 16, {}};
  while (source.extend()) {
    if (source.window().size() > largest_file) throw detail::bad_log{"is longer than 1 MiB"};
  }
  if (source.window().find('\0') != std::string_view::npos) throw detail::bad_log{"is not text"};
  return absl::StrReplaceAll(
      std::string{source.window()},
      {{"\xef\xbb\xbf", ""}, {"\xc2\xa0", " "}, {"\r\n", "\n"}, {"\r", "\n"}});
} catch (detail::bad_log const& error) {
  throw std::invalid_argument{absl::StrCat(printable(file), " ", error.what())};
}

/// So that "solver.cu:1" does not cover line 14.
bool ends_in_line_number(absl::string_view pattern) {
  std::size_t const last = pattern.find_last_not_of("0123456789");
  return last < pattern.size() - 1 && pattern[last] == ':';
}

}  // namespace

suppressions::suppressions(std::vector<std::string> const& files) {
  for (std::string const& file : files) {
    std::size_t number = 0;
    std::string const text = text_of(file);
    for (absl::string_view const line : absl::StrSplit(text, '\n'))
      add_line({line.data(), line.size()}, absl::StrCat(printable(file), ":", ++number));
  }
}

void suppressions::add_line(std::string_view line, std::string const& place) {
  absl::string_view pattern{line.data(), line.size()};
  pattern = absl::StripAsciiWhitespace(pattern.substr(0, pattern.find(" #")));
  if (pattern.empty() || pattern.front() == '#') return;
  if (absl::StartsWithIgnoreCase(pattern, "leak:") &&
      !absl::StartsWithIgnoreCase(pattern, "leak::"))
    pattern = absl::StripLeadingAsciiWhitespace(pattern.substr(pattern.find(':') + 1));
  if (pattern.empty() || pattern == "{" || absl::StartsWith(pattern, "<?xml")) {
    throw std::invalid_argument{
        absl::StrCat(place, ": expected one pattern, such as leak:make_cache or solver.cu:14")};
  }
  bool const from_start = absl::ConsumePrefix(&pattern, "^");
  bool const to_end = absl::ConsumeSuffix(&pattern, "$") || ends_in_line_number(pattern);
  wildcards_.push_back(
      absl::StrCat(from_start ? "" : "*",
                   absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}}),
                   to_end ? "" : "*"));
}

bool suppressions::covers(stack_frame const& frame) const {
  std::string const line = frame.file.empty() ? "" : absl::StrCat(frame.file, ":", frame.line);
  return std::ranges::any_of(wildcards_, [&](std::string const& wildcard) {
    auto const fits = [&](std::string const& name) {
      return fnmatch(wildcard.c_str(), name.c_str(), 0) == 0;
    };
    return fits(frame.function) || fits(frame.file) || fits(line) || fits(frame.module);
  });
}

}  // namespace millpond::command

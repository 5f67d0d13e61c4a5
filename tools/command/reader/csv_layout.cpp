#include "command/reader/csv_layout.hpp"

#include "command/reader/bad_log.hpp"
#include "command/reader/fields.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

namespace millpond::detail {

constexpr std::array required_columns{log_column::action, log_column::pointer, log_column::size,
                                      log_column::stream};

csv_layout::csv_layout(record names, char separator_used) : separator{separator_used} {
  places.fill(absent);
  for (std::size_t place = 0; place < names.size(); ++place) {
    std::string const name = folded(names[place]);
    if (name.empty()) continue;
    width = place + 1;
    auto const* const known = std::ranges::find(log_column_names, name, folded);
    if (known == log_column_names.end()) continue;
    auto const column = static_cast<std::size_t>(known - log_column_names.begin());
    if (std::exchange(places[column], place) != absent) repeated = *known;
    known_width = width;
    if (static_cast<log_column>(column) > log_column::stream) {
      is_extended = true;
    } else {
      head_width = is_extended ? 0 : width;
    }
  }
}

csv_layout find_header(csv_records& records) {
  std::string complaint;
  while (records.next() && records.line() <= max_lines_before_header) {
    for (char const separator : {',', ';', '\t', '|'}) {
      csv_layout const found{records.split(separator, false), separator};
      auto const has = [&](log_column column) { return found.has(column); };
      auto const* const missing = std::ranges::find_if_not(required_columns, has);
      if (missing == required_columns.end()) {
        if (found.repeated.empty()) return found;
        throw bad_log{records.line(), "the header has two columns named " + found.repeated};
      }
      if (std::ranges::count_if(required_columns, has) >= 2) {
        complaint =
            bad_log{records.line(), "the header has no " + name_of(*missing) + " column"}.what();
      }
    }
  }
  if (!complaint.empty()) throw bad_log{complaint};
  if (records.line() == 1) throw bad_log{1, "the file is empty"};
  throw bad_log{
      1, absl::StrCat(
             "there is no header such as Thread,Time,Action,Pointer,Size,Stream in the first ",
             records.line() - 1, " lines")};
}

}  // namespace millpond::detail

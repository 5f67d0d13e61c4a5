#include "command/reader/csv_layout.hpp"

#include "command/reader/bad_log.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace millpond::detail {

namespace {

constexpr std::array required_columns{log_column::action, log_column::pointer, log_column::size,
                                      log_column::stream};

bool is_hexadecimal(std::string_view field) {
  field = trimmed(field);
  return field.starts_with("0x") || field.starts_with("0X") || field == "(nil)";
}

/// RMM's, with or without Thread, or ours, which end with Version however many they are.
csv_layout usual_layout(std::size_t width, char separator) {
  constexpr std::size_t rmm_width = 6;
  constexpr auto least_own_width = static_cast<std::size_t>(log_column::stack) + 2;
  std::vector<std::string_view> names{log_column_names.begin(), log_column_names.end()};
  bool const is_ours = width >= least_own_width && width <= names.size();
  names.resize(is_ours ? width : rmm_width);
  if (is_ours) names.back() = log_column_names.back();
  if (width == rmm_width - 1) names.erase(names.begin());
  return {names, separator};
}

}  // namespace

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
  }
}

bool csv_layout::is_complete() const noexcept {
  return repeated.empty() &&
         std::ranges::all_of(required_columns, [&](log_column column) { return has(column); });
}

bool csv_layout::resembles_row(record fields) const {
  auto const is_action = [](std::string_view text) { return action_named(text).has_value(); };
  return is_action(field(fields, log_column::action)) ||
         is_hexadecimal(field(fields, log_column::pointer)) ||
         (std::ranges::any_of(fields, is_action) && std::ranges::any_of(fields, is_hexadecimal));
}

csv_layout find_header(csv_records& records) {
  std::string complaint;
  while (records.next() && records.line() <= max_lines_before_header) {
    for (char const separator : {',', ';', '\t', '|'}) {
      record const fields = records.split(separator);
      csv_layout found{fields, separator};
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
      csv_layout usual = usual_layout(fields.size(), separator);
      if (action_named(usual.field(fields, log_column::action)) &&
          is_hexadecimal(usual.field(fields, log_column::pointer))) {
        if (!complaint.empty()) throw bad_log{complaint};
        records.put_back();
        return usual;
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

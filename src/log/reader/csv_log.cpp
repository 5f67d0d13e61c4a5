#include "log/reader/csv_log.hpp"

#include "log/reader/csv_records.hpp"
#include "log/reader/fields.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace millpond::detail {
namespace {

using record = std::span<std::string_view const>;

constexpr std::size_t absent = std::numeric_limits<std::size_t>::max();
constexpr std::array required_columns{log_column::action, log_column::pointer, log_column::size,
                                      log_column::stream};

std::string name_of(log_column column) {
  return std::string{log_column_names[static_cast<std::size_t>(column)]};
}

/// Where each column stands.
struct layout {
  layout(record names, char separator_used) : separator{separator_used} {
    places.fill(absent);
    for (std::size_t place = 0; place < names.size(); ++place) {
      std::string const name = folded(names[place]);
      if (name.empty()) continue;
      width = place + 1;
      auto const* const known = std::ranges::find(log_column_names, name, folded);
      if (known == log_column_names.end()) continue;
      auto const column = static_cast<std::size_t>(known - log_column_names.begin());
      if (std::exchange(places[column], place) != absent) repeated = *known;
      is_extended = is_extended || static_cast<log_column>(column) > log_column::stream;
    }
  }

  [[nodiscard]] std::size_t place_of(log_column column) const noexcept {
    return places[static_cast<std::size_t>(column)];
  }
  [[nodiscard]] bool has(log_column column) const noexcept { return place_of(column) != absent; }

  char separator;
  std::array<std::size_t, log_column_names.size()> places{};
  std::size_t width = 0;
  bool is_extended = false;
  std::string repeated;
};

layout find_header(csv_records& records) {
  std::string complaint;
  while (records.next() && records.line() <= max_lines_before_header) {
    for (char const separator : {',', ';', '\t', '|'}) {
      layout const found{records.split(separator, false), separator};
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

class row_parser {
 public:
  explicit row_parser(layout columns) : columns_{std::move(columns)} {}

  /// Throws `bad_field`.
  log_row const& parse(record fields) {
    fields_ = fields;
    if (columns_.is_extended && optional_count(log_column::version) > log_version) {
      throw bad_field{"is newer than this millpond reads"};
    }
    row_.action = parse_action(field(log_column::action));
    if (columns_.is_extended) parse_extensions();
    row_.size = count(field(log_column::size));
    std::string_view const pointer = field(log_column::pointer);
    bool const needs_none =
        pointer.empty() && (row_.action == log_action::failure || row_.size == 0);
    row_.pointer = needs_none ? 0 : parse_address(pointer, columns_.separator);
    row_.stream.handle = parse_address(field(log_column::stream), columns_.separator);
    if (columns_.has(log_column::thread)) row_.thread = count(field(log_column::thread));
    row_.time = columns_.has(log_column::time) ? parse_time(field(log_column::time)) : 0;
    return row_;
  }

  /// After `parse` threw.
  [[nodiscard]] std::string explain(bad_field const& error) {
    if (columns_.place_of(column_) >= fields_.size()) {
      return absl::StrCat("the row has ", fields_.size(), " of the header's ", columns_.width,
                          " fields, and no ", name_of(column_));
    }
    return absl::StrCat(name_of(column_), " ", excerpt(field(column_)), " ", error.cause);
  }
  [[nodiscard]] bool failed_in_last_field() const noexcept {
    return columns_.place_of(column_) + 1 >= fields_.size();
  }

 private:
  std::string_view field(log_column column) noexcept {
    column_ = column;
    std::size_t const place = columns_.place_of(column);
    return place < fields_.size() ? trimmed(fields_[place]) : std::string_view{};
  }
  [[nodiscard]] std::uint64_t count(std::string_view text) const {
    return parse_count(text, columns_.separator);
  }
  std::optional<std::size_t> optional_count(log_column column) {
    std::string_view const text = field(column);
    return text.empty() ? std::nullopt : std::optional{count(text)};
  }

  void parse_extensions() {
    std::string_view const id = field(log_column::stream_identity);
    bool const is_word = !id.empty() && id.front() > '9';
    row_.stream.id = is_word && folded(id) == "sync" ? logged_stream::synchronous
                     : id.empty()                    ? 0
                                                     : count(id);
    row_.alignment = optional_count(log_column::alignment).value_or(default_alignment);
    if (!is_power_of_two(row_.alignment) || row_.alignment > max_alignment) {
      throw bad_field{"is not a power of two up to 1 GiB"};
    }
    row_.device = optional_count(log_column::device);
    row_.label = parse_text(field(log_column::label), label_);
    row_.stack = parse_text(field(log_column::stack), stack_);
    row_.failure = {};
    if (row_.action == log_action::failure) {
      row_.failure = {optional_count(log_column::reserved), optional_count(log_column::cap),
                      optional_count(log_column::device_free),
                      optional_count(log_column::device_total)};
    }
    parse_uses(field(log_column::record_use));
  }

  /// "0x1 0x55d0c0ffee00/14"
  void parse_uses(std::string_view text) {
    uses_.clear();
    while (!text.empty()) {
      std::string_view const use = text.substr(0, text.find(' '));
      std::size_t const slash = use.find('/');
      uses_.push_back({parse_address(use.substr(0, slash), columns_.separator),
                       slash == std::string_view::npos ? 0 : count(use.substr(slash + 1))});
      text = trimmed(text.substr(use.size()));
    }
    row_.uses = uses_;
  }

  layout columns_;
  record fields_;
  log_column column_{};  // the one being read
  log_row row_;
  std::string label_;
  std::string stack_;
  std::vector<logged_stream> uses_;
};

/// Keeps the rows of the chosen device. With no choice, all must be of one.
class device_filter {
 public:
  explicit device_filter(std::optional<int> chosen)
      : device_{chosen}, is_chosen_{chosen.has_value()} {}

  bool admits(std::optional<int> device, std::size_t line) {
    if (!device_) device_ = device;
    if (!device || device == device_) return true;
    if (is_chosen_) return false;
    throw bad_log{line, absl::StrCat("choose a device with --log-device: the log has rows of ",
                                     *device_, " and ", *device)};
  }

 private:
  std::optional<int> device_;
  bool is_chosen_;
};

bool are_blank(record fields) {
  return std::ranges::all_of(fields, [](std::string_view field) { return trimmed(field).empty(); });
}

/// A blank row, a comment, or the header once more.
bool holds_no_call(record fields, layout const& columns) {
  return are_blank(fields) || trimmed(fields.front()).starts_with('#') ||
         layout{fields, columns.separator}.places == columns.places;
}

}  // namespace

void read_csv_log(input& source, std::optional<int> device, row_sink& sink) {
  csv_records records{source};
  layout const columns = find_header(records);
  row_parser parser{columns};
  device_filter filter{device};
  while (records.next()) {
    if (records.text().empty()) continue;
    record const fields = records.split(columns.separator, true);
    bool const is_last = !records.is_terminated();
    if (is_last && fields.size() < columns.width && !holds_no_call(fields, columns)) {
      sink.add_cut_row(records.line());
      return;
    }
    try {
      log_row const& row = parser.parse(fields);
      if (fields.size() > columns.width && !are_blank(fields.subspan(columns.width))) {
        throw bad_log{records.line(), absl::StrCat("the row has ", fields.size(),
                                                   " fields and the header has ", columns.width)};
      }
      if (filter.admits(row.device, records.line())) sink.add(row, records.line());
    } catch (bad_field const& error) {
      if (holds_no_call(fields, columns)) continue;
      bool const stops_short = fields.back().empty() || fields.back() == "0x";
      if (!is_last || !stops_short || !parser.failed_in_last_field()) {
        throw bad_log{records.line(), parser.explain(error)};
      }
      sink.add_cut_row(records.line());
    }
  }
}

}  // namespace millpond::detail

#include "command/reader/csv_log.hpp"

#include "command/reader/bad_log.hpp"
#include "command/reader/csv_layout.hpp"
#include "command/reader/csv_records.hpp"
#include "command/reader/row_parser.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

namespace millpond::detail {
namespace {

/// Keeps the rows of the chosen device. With no choice, all must be of one.
class device_filter {
 public:
  explicit device_filter(std::optional<int> chosen)
      : device_{chosen}, is_chosen_{chosen.has_value()} {}

  bool admits(std::optional<int> device, std::size_t line) {
    if (!device_) device_ = device;
    if (!device || device == device_) {
      has_admitted_ = true;
      return true;
    }
    passed_over_ = device;
    if (is_chosen_) return false;
    throw bad_log{line, absl::StrCat("choose a device with --log-device: the log has rows of ",
                                     *device_, " and ", *device)};
  }

  /// A wrong choice must not look like a program that allocated nothing.
  void finish() const {
    if (has_admitted_ || !passed_over_) return;
    throw bad_log{absl::StrCat("--log-device chose ", *device_, ", which has no rows. Device ",
                               *passed_over_, " has")};
  }

 private:
  std::optional<int> device_;
  std::optional<int> passed_over_;
  bool has_admitted_ = false;
  bool is_chosen_;
};

/// RMM's rows end with the stream, so one that is cut there still parses.
class stream_handles {
 public:
  void add(address handle) {
    if (std::exchange(last_, handle) != handle) seen_.insert(handle);
  }
  [[nodiscard]] bool is_only_the_start_of_one(address handle) const {
    auto const starts = [&](address whole) {
      while (whole > handle) whole /= 16;
      return whole == handle;
    };
    return handle > static_cast<address>(default_stream::per_thread) && !seen_.contains(handle) &&
           std::ranges::any_of(seen_, starts);
  }

 private:
  std::unordered_set<address> seen_;
  address last_ = 0;
};

bool are_blank(record fields) {
  return std::ranges::all_of(fields, [](std::string_view field) { return trimmed(field).empty(); });
}

/// A blank row, a comment, or the fence of a pasted log.
bool is_filler(record fields) {
  std::string_view const first = trimmed(fields.front());
  // A spreadsheet's errors, such as #REF!, start like comments.
  return first.starts_with("# ") || are_blank(fields) ||
         ((first.starts_with('#') || first == "```") && are_blank(fields.subspan(1)));
}

class call_reader {
 public:
  call_reader(csv_records& records, device_filter& filter, row_sink& sink)
      : records_{records}, columns_{find_header(records)}, filter_{filter}, sink_{sink} {}

  void read_line() {
    record fields = records_.split(columns_.separator);
    bool const has_more_lines = records_.is_open() && may_run_on(fields);
    if (has_more_lines) fields = records_.split_to_closing_quote(columns_.separator);
    if (!records_.is_terminated() && is_cut(fields)) return sink_.add_cut_row(records_.line());
    // Exceptions are slow, and most of a file may be other lines.
    if (!has_more_lines && !action_named(columns_.field(fields, log_column::action)) &&
        pass_over(fields)) {
      return;
    }
    try {
      pass_on(parser_.parse(fields), fields);
    } catch (bad_field const& error) {
      if (!is_filler(fields)) throw bad_log{records_.line(), parser_.explain(error)};
    }
  }

 private:
  /// A quote in the program's other output must not take in the rows after it.
  [[nodiscard]] bool may_run_on(record fields) const {
    auto const* const column = std::ranges::find(columns_.places, fields.size() - 1);
    bool const is_rmms = column - columns_.places.begin() <= static_cast<int>(log_column::stream);
    return columns_.resembles_row(fields) || (!is_rmms && fields.size() <= columns_.width);
  }

  /// False for a line that is meant as a row. Another header sets the columns from there on.
  bool pass_over(record fields) {
    if (is_filler(fields)) return true;
    if (columns_.resembles_row(fields)) return false;
    if (fields.size() >= 4) {
      if (csv_layout header{fields, columns_.separator}; header.is_complete()) {
        columns_ = std::move(header);
        return true;
      }
    }
    sink_.add_other_line(records_.line());
    return true;
  }

  /// Of a last row with no line break, which an editor may also leave whole.
  [[nodiscard]] bool is_cut(record fields) {
    if (is_filler(fields) || csv_layout{fields, columns_.separator}.is_complete()) return false;
    if (fields.size() < columns_.known_width) return true;
    // The writer pads a file with spaces, and puts a row's version last.
    if (columns_.has(log_column::version) && records_.text().ends_with("  ")) {
      return columns_.field(fields, log_column::version).empty();
    }
    try {
      address const stream = parser_.parse(fields).stream.handle;
      return columns_.place_of(log_column::stream) + 1 == fields.size() &&
             streams_.is_only_the_start_of_one(stream);
    } catch (bad_field const&) {
      return parser_.failed_in_last_field() && (fields.back().empty() || fields.back() == "0x");
    }
  }

  void pass_on(log_row const& row, record fields) {
    std::size_t const line = records_.line();
    if (fields.size() > columns_.width && !are_blank(fields.subspan(columns_.width))) {
      throw bad_log{line, absl::StrCat("the row has ", fields.size(), " fields and the header has ",
                                       columns_.width)};
    }
    streams_.add(row.stream.handle);
    if (filter_.admits(row.device, line)) sink_.add(row, line);
  }

  csv_records& records_;
  csv_layout columns_;
  row_parser parser_{columns_};
  device_filter& filter_;
  stream_handles streams_;
  row_sink& sink_;
};

}  // namespace

void read_csv_log(input& source, std::optional<int> device, row_sink& sink) {
  csv_records records{source};
  device_filter filter{device};
  call_reader calls{records, filter, sink};
  while (records.next()) calls.read_line();
  filter.finish();
}

}  // namespace millpond::detail

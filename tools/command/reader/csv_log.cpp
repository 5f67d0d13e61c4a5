#include "command/reader/csv_log.hpp"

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

/// A blank row, a comment, the fence of a pasted log, or the header once more.
bool holds_no_call(record fields, csv_layout const& columns) {
  std::string_view const first = trimmed(fields.front());
  // A spreadsheet's errors, such as #REF!, start like comments.
  bool const is_comment = first.starts_with("# ") || ((first.starts_with('#') || first == "```") &&
                                                      are_blank(fields.subspan(1)));
  return is_comment || are_blank(fields) ||
         csv_layout{fields, columns.separator}.places == columns.places;
}

class call_reader {
 public:
  call_reader(csv_layout const& columns, device_filter& filter, row_sink& sink)
      : columns_{columns}, parser_{columns}, filter_{filter}, sink_{sink} {}

  /// Our columns seldom change from one row to the next, and they are most of the fields. False
  /// if this row needs `read`.
  bool read_like_last(csv_records& records) {
    std::string_view const text = records.text();
    if (tail_.empty() || !text.ends_with(tail_)) return false;
    record const head = records.split_start(columns_.separator, text.size() - tail_.size());
    if (head.size() != columns_.head_width) return false;
    try {
      log_row const& row = parser_.parse_head(head);
      if (row.action == log_action::failure) return false;
      pass_on(row, records.line());
      return true;
    } catch (bad_field const&) {
      return false;
    }
  }

  void read(record fields, std::string_view text, std::size_t line) {
    tail_.clear();
    try {
      log_row const& row = parser_.parse(fields);
      if (fields.size() > columns_.width && !are_blank(fields.subspan(columns_.width))) {
        throw bad_log{line, absl::StrCat("the row has ", fields.size(),
                                         " fields and the header has ", columns_.width)};
      }
      pass_on(row, line);
      bool const is_unquoted = fields.front().data() == text.data();
      if (columns_.is_extended && columns_.head_width != 0 && is_unquoted &&
          row.action != log_action::failure) {
        std::string_view const last = fields[std::min(columns_.head_width, fields.size()) - 1];
        tail_ = text.substr(static_cast<std::size_t>(last.data() - text.data()) + last.size());
      }
    } catch (bad_field const& error) {
      if (!holds_no_call(fields, columns_)) throw bad_log{line, parser_.explain(error)};
    }
  }

  /// Of a last row with no line break, which an editor may also leave whole.
  [[nodiscard]] bool is_cut(record fields) {
    if (holds_no_call(fields, columns_)) return false;
    if (fields.size() < columns_.known_width) return true;
    try {
      address const stream = parser_.parse(fields).stream.handle;
      return columns_.place_of(log_column::stream) + 1 == fields.size() &&
             streams_.is_only_the_start_of_one(stream);
    } catch (bad_field const&) {
      return parser_.failed_in_last_field() && (fields.back().empty() || fields.back() == "0x");
    }
  }

 private:
  void pass_on(log_row const& row, std::size_t line) {
    streams_.add(row.stream.handle);
    if (filter_.admits(row.device, line)) sink_.add(row, line);
  }

  csv_layout const& columns_;
  row_parser parser_;
  device_filter& filter_;
  stream_handles streams_;
  row_sink& sink_;
  std::string tail_;  // of the row before, from the separator after RMM's columns
};

}  // namespace

void read_csv_log(input& source, std::optional<int> device, row_sink& sink) {
  csv_records records{source};
  csv_layout const columns = find_header(records);
  device_filter filter{device};
  call_reader calls{columns, filter, sink};
  while (records.next()) {
    if (records.text().empty() || calls.read_like_last(records)) continue;
    record const fields = records.split(columns.separator, true);
    if (!records.is_terminated() && calls.is_cut(fields)) {
      sink.add_cut_row(records.line());
    } else {
      calls.read(fields, records.text(), records.line());
    }
  }
  filter.finish();
}

}  // namespace millpond::detail

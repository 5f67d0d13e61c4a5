#include "log/reader/csv_log.hpp"

#include "log/reader/csv_layout.hpp"
#include "log/reader/csv_records.hpp"
#include "log/reader/fields.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

class row_parser {
 public:
  explicit row_parser(csv_layout columns) : columns_{std::move(columns)} {}

  /// Throws `bad_field`.
  [[gnu::flatten]] log_row const& parse(record fields) {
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

  std::string_view text(log_column column, std::string& storage) {
    std::string_view const escaped = field(column);
    return escaped.empty() ? escaped : parse_text(escaped, storage);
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
    row_.label = text(log_column::label, label_);
    row_.stack = text(log_column::stack, stack_);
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

  csv_layout columns_;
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
  absl::flat_hash_set<address> seen_;
  address last_ = 0;
};

bool are_blank(record fields) {
  return std::ranges::all_of(fields, [](std::string_view field) { return trimmed(field).empty(); });
}

/// A blank row, a comment, or the header once more.
bool holds_no_call(record fields, csv_layout const& columns) {
  std::string_view const first = trimmed(fields.front());
  // A spreadsheet's errors, such as #REF!, start like comments.
  bool const is_comment =
      first.starts_with("# ") || (first.starts_with('#') && are_blank(fields.subspan(1)));
  return is_comment || are_blank(fields) ||
         csv_layout{fields, columns.separator}.places == columns.places;
}

class call_reader {
 public:
  call_reader(csv_layout const& columns, std::optional<int> device, row_sink& sink)
      : columns_{columns}, parser_{columns}, filter_{device}, sink_{sink} {}

  void read(record fields, std::size_t line) {
    try {
      log_row const& row = parser_.parse(fields);
      if (fields.size() > columns_.width && !are_blank(fields.subspan(columns_.width))) {
        throw bad_log{line, absl::StrCat("the row has ", fields.size(),
                                         " fields and the header has ", columns_.width)};
      }
      streams_.add(row.stream.handle);
      if (filter_.admits(row.device, line)) sink_.add(row, line);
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
  csv_layout const& columns_;
  row_parser parser_;
  device_filter filter_;
  stream_handles streams_;
  row_sink& sink_;
};

}  // namespace

void read_csv_log(input& source, std::optional<int> device, row_sink& sink) {
  csv_records records{source};
  csv_layout const columns = find_header(records);
  call_reader calls{columns, device, sink};
  while (records.next()) {
    if (records.text().empty()) continue;
    record const fields = records.split(columns.separator, true);
    if (!records.is_terminated() && calls.is_cut(fields)) {
      sink.add_cut_row(records.line());
    } else {
      calls.read(fields, records.line());
    }
  }
}

}  // namespace millpond::detail

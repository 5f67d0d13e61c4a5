#pragma once

#include "command/reader/bad_log.hpp"
#include "command/reader/csv_layout.hpp"
#include "command/reader/fields.hpp"
#include "command/reader/time_of_day.hpp"

#include <absl/strings/str_cat.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace millpond::detail {

/// Turns the fields of a line into a row, which lasts until the next.
class row_parser {
 public:
  explicit row_parser(csv_layout columns) : columns_{std::move(columns)} {}

  /// Throws `bad_field`.
  [[gnu::flatten]] log_row const& parse(record fields) {
    fields_ = fields;
    if (columns_.is_extended && optional_count(log_column::version) > log_version) {
      throw bad_field{"is newer than this millpond reads"};
    }
    parse_head(fields);
    if (columns_.is_extended) parse_extensions();
    return row_;
  }

  /// Reads RMM's columns, and leaves the others as they were in the row before.
  [[gnu::flatten]] log_row const& parse_head(record fields) {
    fields_ = fields;
    row_.action = parse_action(field(log_column::action));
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
    if (escaped.empty()) return {};
    parse_text(escaped, storage);
    return storage;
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
    std::optional<std::size_t> const device = optional_count(log_column::device);
    if (!std::in_range<int>(device.value_or(0))) throw bad_field{"is too large"};
    row_.device = device;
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

}  // namespace millpond::detail

#pragma once

#include "command/reader/csv_layout.hpp"
#include "command/reader/csv_stacks.hpp"
#include "command/reader/fields.hpp"
#include "command/reader/time_of_day.hpp"

#include <optional>
#include <string>
#include <vector>

namespace millpond::detail {

/// Turns the fields of a line into a row, which lasts until the next.
class row_parser {
 public:
  /// The layout may change between rows.
  explicit row_parser(csv_layout const& columns) : columns_{columns} {}

  /// Throws `bad_field`.
  log_row const& parse(record fields);

  /// These two are for after `parse` threw.
  [[nodiscard]] std::string explain(bad_field const& error);
  [[nodiscard]] bool failed_in_last_field() const noexcept {
    return columns_.place_of(column_) + 1 >= fields_.size();
  }

 private:
  std::string_view field(log_column column) noexcept;
  [[nodiscard]] std::uint64_t count(std::string_view text) const;
  std::optional<std::size_t> optional_count(log_column column);
  std::optional<int> optional_int(log_column column);
  std::string_view text(log_column column, std::string& storage);

  void parse_extensions();
  void parse_uses(std::string_view text);
  void parse_call_stack();

  csv_layout const& columns_;
  record fields_;
  log_column column_{};  // the one being read
  log_row row_;
  std::string label_;
  std::string stack_;
  std::string frames_;
  std::vector<logged_stream> uses_;
  time_parser times_;
  csv_stacks call_stacks_;
};

}  // namespace millpond::detail

#pragma once

#include "command/reader/csv_records.hpp"
#include "command/reader/fields.hpp"
#include "log/row.hpp"

#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <string_view>

namespace millpond::detail {

/// How far down the header may be, below titles and blank rows.
inline constexpr std::size_t max_lines_before_header = 1000;

using record = std::span<std::string_view const>;

[[nodiscard]] inline std::string name_of(log_column column) {
  return std::string{log_column_names[static_cast<std::size_t>(column)]};
}

/// Where each column stands.
struct csv_layout {
  static constexpr std::size_t absent = std::numeric_limits<std::size_t>::max();

  csv_layout(record names, char separator_used);

  [[nodiscard]] std::size_t place_of(log_column column) const noexcept {
    return places[static_cast<std::size_t>(column)];
  }
  [[nodiscard]] bool has(log_column column) const noexcept { return place_of(column) != absent; }
  /// Whether it has the columns that a log needs, each once.
  [[nodiscard]] bool is_complete() const noexcept;

  /// Trimmed, and empty if the row has none.
  [[nodiscard]] std::string_view field(record fields, log_column column) const noexcept {
    return place_of(column) < fields.size() ? trimmed(fields[place_of(column)])
                                            : std::string_view{};
  }
  /// Whether a line is meant as a row, however damaged, and is not other output of the program.
  [[nodiscard]] bool resembles_row(record fields) const;

  char separator;
  std::array<std::size_t, log_column_names.size()> places{};
  std::size_t width = 0;
  std::size_t known_width = 0;  // up to the last column that is read
  std::string repeated;
};

/// Reads up to and including the header. A row that comes before any has the columns of a writer
/// that makes so many, and is put back. Throws `bad_log` if there is neither.
[[nodiscard]] csv_layout find_header(csv_records& records);

}  // namespace millpond::detail

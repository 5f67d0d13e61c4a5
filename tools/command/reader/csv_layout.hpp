#pragma once

#include "command/reader/csv_records.hpp"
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

  char separator;
  std::array<std::size_t, log_column_names.size()> places{};
  std::size_t width = 0;
  std::size_t known_width = 0;  // up to the last column that is read
  bool is_extended = false;
  std::size_t head_width = 0;  // of RMM's columns, if all of them stand before all of ours
  std::string repeated;
};

/// Reads up to and including the header. Throws `bad_log` if there is none.
[[nodiscard]] csv_layout find_header(csv_records& records);

}  // namespace millpond::detail

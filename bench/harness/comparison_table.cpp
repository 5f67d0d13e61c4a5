#include "harness/comparison_table.hpp"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

namespace millpond::bench {
namespace {

void add_once(std::vector<std::string>& names, std::string const& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

/// Empty unless every value is there and above zero.
std::optional<double> geometric_mean(std::vector<std::optional<double>> const& values) {
  double logarithms = 0;
  for (std::optional<double> const value : values) {
    if (!(value > 0)) return std::nullopt;
    logarithms += std::log(*value);
  }
  return std::exp(logarithms / static_cast<double>(values.size()));
}

std::string align(std::vector<std::vector<std::string>> const& lines) {
  std::vector<std::size_t> widths(lines.front().size());
  for (auto const& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (auto const& line : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      absl::StrAppendFormat(&text, "| %-*s ", widths[i], line[i]);
    }
    text += "|\n";
  }
  return text;
}

}  // namespace

void comparison_table::add(std::string const& row, std::string const& column, double value) {
  values_of(row, column).push_back(value);
}

void comparison_table::add_failure(std::string const& row, std::string const& column) {
  values_of(row, column).clear();
}

std::vector<double>& comparison_table::values_of(std::string const& row,
                                                 std::string const& column) {
  add_once(rows_, row);
  add_once(columns_, column);
  return values_[{row, column}];
}

std::string comparison_table::markdown() const {
  std::vector<std::vector<std::string>> lines;
  auto const add_line = [&](std::string const& heading, auto const& text_of_column) {
    lines.push_back({heading});
    for (std::string const& column : columns_) lines.back().push_back(text_of_column(column));
  };
  add_line("", [](std::string const& column) { return column; });
  add_line("---", [](std::string const&) { return "---"; });
  for (std::string const& row : rows_) {
    add_line(row, [&](std::string const& column) { return entry_at(row, column).text(); });
  }
  if (rows_.size() > 1) {
    add_line("geometric mean", [&](std::string const& column) { return mean_of(column).text(); });
  }
  return absl::StrFormat("### %s\n\n%s", title_, align(lines));
}

std::string comparison_table::entry::text() const {
  if (!value) return failed ? "fails" : "-";
  double const size = std::abs(*value);
  int const decimals = size < 10 ? 3 : static_cast<int>(size < 100);
  std::string text = absl::StrFormat("%.*f", decimals, *value);
  if (ratio) absl::StrAppendFormat(&text, " (%.2fx)", *ratio);
  return text;
}

std::optional<double> comparison_table::value_at(std::string const& row,
                                                 std::string const& column) const {
  auto const found = values_.find({row, column});
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return std::ranges::min(found->second);
}

comparison_table::entry comparison_table::entry_at(std::string const& row,
                                                   std::string const& column) const {
  entry result{value_at(row, column)};
  result.failed = !result.value && values_.contains({row, column});
  if (!is_ours(column) || !(result.value > 0)) return result;
  std::optional<double> best;
  for (std::string const& other : columns_) {
    std::optional<double> const theirs = value_at(row, other);
    if (!is_ours(other) && theirs && (!best || theirs < best)) best = theirs;
  }
  if (best > 0) result.ratio = *best / *result.value;
  return result;
}

comparison_table::entry comparison_table::mean_of(std::string const& column) const {
  std::vector<std::optional<double>> values;
  std::vector<std::optional<double>> ratios;
  for (std::string const& row : rows_) {
    entry const found = entry_at(row, column);
    values.push_back(found.value);
    ratios.push_back(found.ratio);
  }
  return {geometric_mean(values), geometric_mean(ratios)};
}

}  // namespace millpond::bench

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millpond::bench {

[[nodiscard]] inline bool is_ours(std::string_view column) {
  return column.starts_with("millpond");
}

/// One figure, for which lower is better. Rows and columns keep the order in which they came.
class comparison_table {
 public:
  explicit comparison_table(std::string title) : title_{std::move(title)} {}

  /// A cell that is given several values shows the lowest: other work on the machine only adds.
  void add(std::string const& row, std::string const& column, double value);
  void add_failure(std::string const& row, std::string const& column);

  [[nodiscard]] std::string const& title() const noexcept { return title_; }
  /// Each of our cells also says how many times lower it is than the best peer of its row. The last
  /// row has the geometric mean of each column that is full.
  [[nodiscard]] std::string markdown() const;

 private:
  struct entry {
    std::optional<double> value;
    std::optional<double> ratio;
    bool failed = false;

    [[nodiscard]] std::string text() const;
  };

  std::vector<double>& values_of(std::string const& row, std::string const& column);
  [[nodiscard]] std::optional<double> value_at(std::string const& row,
                                               std::string const& column) const;
  [[nodiscard]] entry entry_at(std::string const& row, std::string const& column) const;
  [[nodiscard]] entry mean_of(std::string const& column) const;

  std::string title_;
  std::vector<std::string> rows_;
  std::vector<std::string> columns_;
  /// A cell with no values has failed.
  std::map<std::pair<std::string, std::string>, std::vector<double>> values_;
};

}  // namespace millpond::bench

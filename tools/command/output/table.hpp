#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millpond::command {

/// Aligned columns of plain text.
class table {
 public:
  using row = std::vector<std::string>;

  /// `alignments` has an 'l' or an 'r' for each column.
  explicit table(std::string_view alignments) : alignments_{alignments} {}

  table& add(row cells) {
    rows_.push_back(std::move(cells));
    return *this;
  }
  [[nodiscard]] std::string text(std::string_view indent = "") const;

 private:
  std::string alignments_;
  std::vector<row> rows_;
};

}  // namespace millpond::command

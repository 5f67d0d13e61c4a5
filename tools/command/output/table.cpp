#include "command/output/table.hpp"

#include "core/utf8.hpp"

#include <algorithm>
#include <cstddef>

namespace millpond::command {

using detail::count_characters;

std::string table::text(std::string_view indent) const {
  std::vector<std::size_t> widths(alignments_.size());
  for (row const& cells : rows_) {
    for (std::size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], count_characters(cells[column]));
  }
  std::string result;
  for (row const& cells : rows_) {
    std::string line{indent};
    for (std::size_t column = 0; column < cells.size(); ++column) {
      std::string const gap(widths[column] - count_characters(cells[column]), ' ');
      line += (alignments_[column] == 'l' ? cells[column] + gap : gap + cells[column]) + "  ";
    }
    result += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return result;
}

}  // namespace millpond::command

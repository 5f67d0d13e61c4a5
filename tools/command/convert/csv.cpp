#include "command/convert/convert.hpp"
#include "command/output/progress_bar.hpp"
#include "command/reader/read_log.hpp"
#include "log/writer/csv_text.hpp"

#include <cstdio>
#include <vector>

namespace millpond::command {
namespace {

class converter final : public detail::row_sink {
 public:
  explicit converter(output_file& file) : file_{file} { text_.add_header(); }

  void add(detail::log_row const& row, std::size_t /*line*/) override {
    text_.add(row);
    if (text_.view().size() >= 1_MiB) flush();
  }
  void add_with_call_stack(detail::log_row const& row, std::size_t line,
                           std::uint32_t number) override {
    made_stacks_.resize(call_stacks.stack_count());
    if (made_stacks_[number].empty())
      made_stacks_[number] = call_stack::of(call_stacks.frames_of(number));
    detail::log_row whole = row;
    whole.call_stack = made_stacks_[number];
    add(whole, line);
  }
  void add_other_line(std::size_t /*line*/) override { ++other_lines; }
  void add_cut_row(std::size_t line) override {
    std::fprintf(stderr, "millpond: warning: the last row (line %zu) is cut, and is left out\n",
                 line);
  }
  void flush() {
    file_.write(text_.view());
    text_.clear();
  }

  std::size_t other_lines = 0;

 private:
  output_file& file_;
  detail::csv_text text_;
  std::vector<call_stack> made_stacks_;
};

}  // namespace

void write_csv(log_source const& source, output_file& file) {
  converter rows{file};
  progress_bar bar{"converting"};
  detail::read_rows(source.path, rows, {source.device, [&](double done) { bar.show(done); }});
  rows.flush();
  if (rows.other_lines != 0)
    std::fprintf(stderr, "millpond: warning: lines that are no rows, left out: %zu\n",
                 rows.other_lines);
}

}  // namespace millpond::command

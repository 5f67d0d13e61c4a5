#include "command/convert.hpp"

#include "command/output/progress_bar.hpp"
#include "command/reader/read_log.hpp"
#include "log/writer/csv_text.hpp"

#include <cstdio>

namespace millpond::command {
namespace {

class converter final : public detail::row_sink {
 public:
  explicit converter(output_file& file) : file_{file} { text_.add_header(); }

  void add(detail::log_row const& row, std::size_t /*line*/) override {
    text_.add(row);
    if (text_.view().size() >= 1_MiB) flush();
  }
  void add_cut_row(std::size_t line) override {
    std::fprintf(stderr, "millpond: warning: the last row (line %zu) is cut, and is left out\n",
                 line);
  }
  void flush() {
    file_.write(text_.view());
    text_.clear();
  }

 private:
  output_file& file_;
  detail::csv_text text_;
};

}  // namespace

void convert(log_source const& source, output_file& file) {
  converter rows{file};
  progress_bar bar{"converting"};
  detail::read_rows(source.path, rows, {source.device, [&](double done) { bar.show(done); }});
  rows.flush();
  file.finish();
}

}  // namespace millpond::command

#include "command/reader/read_log.hpp"

#include "command/reader/csv_log.hpp"
#include "command/reader/input.hpp"
#include "command/reader/script_builder.hpp"
#include "command/reader/snapshot.hpp"

#include <utility>

namespace millpond::detail {
namespace {

template <class Work>
auto naming_the_file(std::string const& path, Work work) {
  try {
    return work();
  } catch (bad_log const& error) {
    throw bad_log{(path == "-" ? "standard input" : path) + ": " + error.what()};
  }
}

}  // namespace

void read_rows(std::string const& path, row_sink& sink, read_options const& options) {
  naming_the_file(path, [&] {
    input source{path, options.piece_bytes, options.progress};
    source.extend();
    if (source.window().starts_with("PK\3\4")) {
      throw bad_log{"this is a workbook or a zip archive: save or unpack the log as CSV"};
    }
    if (is_pickle(source.window())) {
      read_snapshot(source, options.device, sink);
    } else {
      read_csv_log(source, options.device, sink);
    }
  });
}

log_script read_log(std::string const& path, read_options const& options) {
  script_builder builder;
  read_rows(path, builder, options);
  return naming_the_file(path, [&] { return std::move(builder).finish(); });
}

}  // namespace millpond::detail

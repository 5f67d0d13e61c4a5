#pragma once

#include "command/reader/bad_log.hpp"
#include "command/reader/script.hpp"
#include "log/row.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace millpond::detail {

struct read_options {
  /// Whose calls to read. Needed only if the file has those of several devices.
  std::optional<int> device;
  /// Told now and then what fraction of the file has been read, if its size is known.
  std::function<void(double)> progress;
  /// Read at a time. At least 16, as the first piece must tell the form.
  std::size_t piece_bytes = 512_KiB;
};

class row_sink {
 public:
  virtual ~row_sink() = default;

  virtual void add(log_row const& row, std::size_t line) = 0;
  /// For a row whose stack is in `call_stacks` instead, which takes far less memory for each.
  virtual void add_with_call_stack(log_row const& row, std::size_t line,
                                   std::uint32_t /*call_stack*/) {
    add(row, line);
  }
  virtual void add_cut_row(std::size_t line) = 0;
  /// A line that is no row of the log.
  virtual void add_other_line(std::size_t /*line*/) {}

  call_stack_table call_stacks;
};

/// These read a CSV log or a PyTorch snapshot, plain or gzipped. "-" is standard input. They throw
/// `bad_log`, naming the file, the line and the cause.
void read_rows(std::string const& path, row_sink& sink, read_options const& options = {});
[[nodiscard]] log_script read_log(std::string const& path, read_options const& options = {});

}  // namespace millpond::detail

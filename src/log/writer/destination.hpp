#pragma once

#include "core/non_copyable.hpp"
#include "log/writer/mapped_lines.hpp"

#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace millpond::detail {

/// Where a log's text goes. One thread at a time.
class destination : non_copyable {
 public:
  /// An earlier log of that name is renamed. If the name `is_taken`, or another log is being
  /// written there, this one goes beside it, with the process and the device in its name. Throws
  /// `std::system_error`, for a file that holds anything else too.
  destination(std::filesystem::path const& file, int device, bool is_taken);
  explicit destination(std::ostream& stream) noexcept : stream_{&stream} {}
  ~destination();

  /// From now on `write` makes no system call, if this is a file of the log's own that can be
  /// mapped. It must hold a line already.
  void map() noexcept;
  void unmap() noexcept { mapped_.reset(); }

  // These throw if the text did not get through, and raise no signal.

  /// Takes whole lines. Once it returns, a file has them even if the process dies.
  void write(std::string_view text);
  /// Flushes a stream, and takes the padding off a mapped file.
  void flush();
  /// Empties a file of the log's own, which must not be mapped.
  void clear();

  /// For a forked child, which must neither change the file nor keep it locked. It is not
  /// destroyed.
  void abandon() noexcept;

  /// Empty for a stream.
  [[nodiscard]] std::filesystem::path const& file() const noexcept { return file_; }

 private:
  bool try_open(std::filesystem::path const& file);

  std::filesystem::path file_;
  int descriptor_ = -1;
  bool is_own_file_ = false;  // a regular file, and not the program's standard output or error
  int mapped_descriptor_ = -1;
  std::optional<mapped_lines> mapped_;
  std::ostream* stream_ = nullptr;
  bool is_flushed_ = true;
};

}  // namespace millpond::detail

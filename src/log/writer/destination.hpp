#pragma once

#include "core/non_copyable.hpp"

#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>

namespace millpond::detail {

/// Puts values for {device}, {pid} and {rank}. Any other name in braces is an
/// `std::invalid_argument`.
[[nodiscard]] std::filesystem::path expand_log_name(std::string_view pattern, int device);

/// Where a log's text goes. One thread at a time.
class destination : non_copyable {
 public:
  /// An earlier log of that name is renamed. If the name `is_taken`, or another log is being
  /// written there, this one goes beside it, with the process and the device in its name. Throws
  /// `std::system_error`, for a file that holds anything else too.
  destination(std::filesystem::path const& file, int device, bool is_taken);
  explicit destination(std::ostream& stream) noexcept : stream_{&stream} {}
  ~destination() { close_file(); }

  /// These two throw if the text did not get through. A file has no buffer to flush.
  void write(std::string_view text);
  void flush();
  void close_file() noexcept;

  /// Empty for a stream.
  [[nodiscard]] std::filesystem::path const& file() const noexcept { return file_; }

 private:
  bool try_open(std::filesystem::path const& file);

  std::filesystem::path file_;
  int descriptor_ = -1;
  std::ostream* stream_ = nullptr;
  bool is_flushed_ = true;
};

}  // namespace millpond::detail

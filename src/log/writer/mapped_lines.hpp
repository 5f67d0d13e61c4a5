#pragma once

#include "core/non_copyable.hpp"
#include "log/writer/file_window.hpp"

#include <cstddef>
#include <string_view>

namespace millpond::detail {

/// Appends lines to a file through memory, so that they outlive the process and need no system call
/// each. The file grows ahead of them, by spaces that stand where the last line's break belongs.
/// So if the process dies, the file is still CSV, with spaces at the end of its last field.
class mapped_lines : non_copyable {
 public:
  static constexpr std::size_t longest_text = file_window::bytes / 2;

  /// The file is open to read and write, and stays so. Throws `std::system_error` if it cannot be
  /// mapped.
  explicit mapped_lines(int descriptor) : descriptor_{descriptor}, window_{descriptor} {}
  ~mapped_lines() { trim(); }

  /// `text` is whole lines, and the file has at least one. Throws if they did not reach the file.
  void append(std::string_view text);
  /// Takes the spaces off. Until the next `append`, the file may be written in other ways.
  void trim() noexcept;

 private:
  void make_room(std::size_t bytes);
  void pad(std::size_t least, std::size_t wanted);

  int descriptor_;
  file_window window_;
  // All three are zero once the file is trimmed.
  std::size_t first_size_ = 0;
  std::size_t size_ = 0;  // of the lines, with the last one's break
  std::size_t padded_size_ = 0;
};

}  // namespace millpond::detail

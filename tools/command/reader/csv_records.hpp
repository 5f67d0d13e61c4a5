#pragma once

#include "command/reader/input.hpp"

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millpond::detail {

inline constexpr std::size_t max_line_bytes = 1U << 20U;

/// Cuts text into lines and fields. Lines end with LF, CRLF or CR. Views last until `next`.
class csv_records {
 public:
  explicit csv_records(input& source) : source_{source} {}

  /// Moves to the next line, and is false if there is none.
  bool next();
  /// The fields of this line, without their quotes. If `may_continue`, a quote left open takes in
  /// the lines that follow.
  [[nodiscard]] std::span<std::string_view const> split(char separator, bool may_continue);

  /// The fields in the first `length` bytes of this line. None if there is a quote among them.
  [[nodiscard]] std::span<std::string_view const> split_start(char separator, std::size_t length);

  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  /// Where the record starts, from 1.
  [[nodiscard]] std::size_t line() const noexcept { return first_line_; }
  /// False for a last line that stops with no line break.
  [[nodiscard]] bool is_terminated() const noexcept { return terminated_; }

 private:
  void take_line();
  bool split_unquoted(char separator, std::size_t size);
  bool split_quoted(char separator);

  input& source_;
  std::string_view text_;
  std::size_t taken_ = 0;  // of the window: the text and its line break
  std::size_t first_line_ = 0;
  std::size_t last_line_ = 0;
  bool terminated_ = true;
  std::vector<std::string_view> fields_;
  std::size_t field_count_ = 0;
  std::string unquoted_;
};

}  // namespace millpond::detail

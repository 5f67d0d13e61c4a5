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
  /// Makes `next` stay on this line once.
  void put_back() noexcept { is_put_back_ = true; }

  /// The fields of this line, without their quotes.
  [[nodiscard]] std::span<std::string_view const> split(char separator);
  /// Whether the last of those fields has a quote that the line does not close.
  [[nodiscard]] bool is_open() const noexcept { return is_open_; }
  /// The fields again, with the lines that follow taken in until that quote is closed.
  [[nodiscard]] std::span<std::string_view const> split_to_closing_quote(char separator);

  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  /// Where the record starts, from 1.
  [[nodiscard]] std::size_t line() const noexcept { return first_line_; }
  /// False for a last line that stops with no line break.
  [[nodiscard]] bool is_terminated() const noexcept { return terminated_; }

 private:
  void take_line();
  [[nodiscard]] std::size_t find_line_break() noexcept;
  void split_quoted(char separator);

  input& source_;
  std::string_view text_;
  std::size_t taken_ = 0;  // of the window: the text and its line break
  std::size_t first_line_ = 0;
  std::size_t last_line_ = 0;
  bool terminated_ = true;
  bool is_put_back_ = false;
  bool is_open_ = false;
  char usual_break_ = '\n';
  std::vector<std::string_view> fields_;
  std::string unquoted_;
};

}  // namespace millpond::detail

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace millpond::detail {

/// Reads the tokens of a description, and says where a mistake is. Every call that reads
/// skips the spaces after what it read.
class text_cursor {
 public:
  /// `origin` names the text in errors: "stack description", or an environment variable.
  text_cursor(std::string_view text, std::string_view origin);

  [[nodiscard]] std::size_t position() const noexcept { return position_; }
  void go_back_to(std::size_t position) noexcept { position_ = position; }
  [[nodiscard]] bool at_end() const noexcept { return position_ == text_.size(); }
  [[nodiscard]] bool at_one_of(std::string_view symbols) const noexcept;

  /// Reads `symbol` if it comes next.
  bool take(char symbol) noexcept;
  /// In lower case, with `_` for `-`. Empty if no name comes next.
  [[nodiscard]] std::string take_name();
  /// As many of `symbols` as come next.
  [[nodiscard]] std::string_view take_run_of(std::string_view symbols) noexcept;
  /// Quoted text, or else everything up to the next bracket, bar or comma.
  [[nodiscard]] std::string take_value();
  /// Whether the next comma stands between two digits, as in 1,000.
  [[nodiscard]] bool at_comma_in_number() const noexcept;
  /// The text from `begin` up to here, without the spaces at its end.
  [[nodiscard]] std::string_view read_since(std::size_t begin) const;

  /// These throw `std::invalid_argument`.
  [[noreturn]] void fail_at(std::size_t position, std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  void skip_spaces() noexcept;
  [[nodiscard]] std::string take_quoted();

  std::string_view text_;
  std::string_view origin_;
  std::size_t position_ = 0;
};

}  // namespace millpond::detail

#pragma once

#include "log/row.hpp"

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The values of a log's fields, as RMM, millpond and spreadsheets spell them.
namespace millpond::detail {

/// Why a field has no value: the end of a sentence that starts with the column and the text.
struct bad_field {
  char const* cause;
};

[[nodiscard]] inline std::string_view trimmed(std::string_view text) noexcept {
  if (text.empty() || (text.front() > ' ' && text.back() > ' ')) [[likely]] {
    return text;
  }
  auto const is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return text;
}

/// False unless the text is nothing but digits.
[[nodiscard]] inline bool parse_digits(std::string_view text, std::uint64_t& value,
                                       int base = 10) noexcept {
  auto const [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc{} && end == text.data() + text.size();
}

/// Only the letters and digits, in lower case: "Stream ID" and "stream_id" fold alike.
[[nodiscard]] std::string folded(std::string_view name);

[[nodiscard]] std::optional<log_action> action_named(std::string_view text);

// These four throw `bad_field`. The file's `separator` tells which mark groups thousands.

/// "1,048,576", "1 048 576", "1048576.0" and the like.
[[nodiscard]] std::uint64_t parse_formatted_count(std::string_view text, char separator);
[[nodiscard]] inline std::uint64_t parse_count(std::string_view text, char separator) {
  std::uint64_t value = 0;
  return parse_digits(text, value) ? value : parse_formatted_count(text, separator);
}
[[nodiscard]] address parse_address(std::string_view text, char separator);
[[nodiscard]] log_action parse_action(std::string_view text);

/// Undoes the writer's escapes. The result may be in `storage`.
[[nodiscard]] std::string_view parse_text(std::string_view text, std::string& storage);

}  // namespace millpond::detail

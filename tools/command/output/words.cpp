#include "command/output/words.hpp"

#include "core/utf8.hpp"

#include <absl/strings/str_format.h>

namespace millpond::command {

std::string grouped(std::size_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string counted(std::size_t number, std::string const& noun) {
  return grouped(number) + " " + noun + (number == 1 ? "" : "s");
}

std::string duration_words(std::uint64_t microseconds) {
  auto const value = static_cast<double>(microseconds);
  if (value < 1e3) return absl::StrFormat("%d us", microseconds);
  if (value < 999'500) return absl::StrFormat("%.3g ms", value / 1e3);
  return value < 1e8 ? absl::StrFormat("%.3g s", value / 1e6)
                     : absl::StrFormat("%.0f s", value / 1e6);
}

std::string printable(std::string const& text, std::size_t longest) {
  std::string result;
  unsigned char before = 0;
  for (char const letter : text) {
    auto const code = static_cast<unsigned char>(letter);
    bool const continues_letter = detail::continues_character(letter);
    if (result.size() >= longest && !continues_letter) return result + "...";
    bool const is_wide_control = before == 0xc2 && continues_letter && code < 0xa0;
    if (is_wide_control) result.pop_back();
    if (code < ' ' || code == 0x7f || is_wide_control) {
      absl::StrAppendFormat(&result, "\\x%02x", code);
    } else {
      result += letter;
    }
    before = code;
  }
  return result;
}

}  // namespace millpond::command

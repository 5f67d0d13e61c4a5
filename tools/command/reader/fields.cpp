#include "command/reader/fields.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

namespace millpond::detail {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr auto npos = std::string_view::npos;

bool has_exponent(std::string_view text) noexcept {
  std::size_t const mark = text.find_first_not_of("0123456789.,");
  return mark != 0 && mark != npos && (text[mark] == 'e' || text[mark] == 'E') &&
         mark + 1 < text.size() && text.find_first_not_of("+-0123456789", mark + 1) == npos;
}

/// "4.096E+03" still has all its digits, but "1.54E+08" could be any of a million numbers.
std::uint64_t parse_scientific(std::string_view text) {
  std::size_t const mark = text.find_first_of("eE");
  std::string mantissa{text.substr(0, mark)};
  std::size_t const point = std::min(mantissa.find_first_of(".,"), mark);
  mantissa.erase(point, 1);
  std::uint64_t exponent = 0;
  std::uint64_t value = 0;
  if (parse_digits(text.substr(mark + (text[mark + 1] == '+' ? 2 : 1)), exponent) &&
      exponent == mantissa.size() - point && parse_digits(mantissa, value)) {
    return value;
  }
  throw bad_field{
      "is in scientific notation: a spreadsheet rounded it and its digits are lost. Use the "
      "original log, or format the column as text before saving"};
}

/// Drops decimals, which must be zeros. Three digits after a mark may be thousands instead.
std::string_view without_decimals(std::string_view text, char separator) {
  std::size_t const last_mark = text.find_last_not_of(digits);
  if (last_mark == npos || (text[last_mark] != '.' && text[last_mark] != ',')) return text;
  std::string_view const tail = text.substr(last_mark + 1);
  bool const is_only_mark = text.find_first_not_of(digits) == last_mark;
  if (tail.size() == 3 && (!is_only_mark || last_mark <= 3)) {
    char const decimal_mark = separator == ';' ? ',' : '.';
    if (!is_only_mark || text[last_mark] != decimal_mark) return text;
    throw bad_field{"could have decimals or thousands: save the column as plain digits"};
  }
  if (tail.find_first_not_of('0') != npos) throw bad_field{"is not a whole number"};
  return text.substr(0, last_mark);
}

}  // namespace

std::string folded(std::string_view name) {
  std::string result;
  for (char const letter : name) {
    auto const code = static_cast<unsigned char>(letter);
    if (absl::ascii_isalnum(code)) result += absl::ascii_tolower(code);
  }
  return result;
}

std::uint64_t parse_formatted_count(std::string_view text, char separator) {
  if (text.empty()) throw bad_field{"is empty"};
  if (has_exponent(text)) return parse_scientific(text);
  if (text.starts_with('-')) throw bad_field{"is negative"};
  if (text.starts_with('+') || text.starts_with('\'')) text.remove_prefix(1);
  if (text.find_first_not_of(digits) == npos && !text.empty()) throw bad_field{"is too large"};

  text = without_decimals(text, separator);

  constexpr std::array<std::string_view, 8> group_marks{",", ".",      " ",      "'",
                                                        "_", "\u00a0", "\u202f", "\u2019"};
  std::string plain{text.substr(0, text.find_first_not_of(digits))};
  std::string_view rest = text.substr(plain.size());
  auto const* const mark =
      std::ranges::find_if(group_marks, [&](auto each) { return rest.starts_with(each); });
  if (mark != group_marks.end() && !plain.empty() && plain.size() <= 3) {
    for (; rest.starts_with(*mark) && rest.size() >= mark->size() + 3;
         rest.remove_prefix(mark->size() + 3)) {
      plain += rest.substr(mark->size(), 3);
    }
  }
  std::uint64_t value = 0;
  if (!rest.empty() || !parse_digits(plain, value)) throw bad_field{"is not a whole number"};
  return value;
}

address parse_address(std::string_view text, char separator) {
  if (text.starts_with("0x") || text.starts_with("0X")) {
    std::uint64_t value = 0;
    if (!parse_digits(text.substr(2), value, 16))
      throw bad_field{"is not a 64-bit hexadecimal number"};
    return value;
  }
  if (text.starts_with('(') && folded(text) == "nil") return 0;
  return parse_count(text, separator);
}

std::optional<log_action> action_named(std::string_view text) {
  if (text == "allocate") return log_action::allocate;
  if (text == "free") return log_action::free;
  std::string const name = folded(text);
  for (std::size_t index = 0; index < log_action_names.size(); ++index) {
    if (name == folded(log_action_names[index])) return static_cast<log_action>(index);
  }
  if (name == "deallocate") return log_action::free;
  return std::nullopt;
}

log_action parse_action(std::string_view text) {
  if (std::optional<log_action> const action = action_named(text)) return *action;
  throw bad_field{R"(is not "allocate", "free" or "allocate failure")"};
}

std::string_view parse_text(std::string_view text, std::string& storage) {
  if (text.starts_with('\'')) text.remove_prefix(1);
  if (text.find('\\') == npos) return text;
  storage.clear();
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint64_t code = 0;
    bool const is_escape = text.substr(at).starts_with("\\x") && at + 4 <= text.size() &&
                           parse_digits(text.substr(at + 2, 2), code, 16);
    storage += is_escape ? static_cast<char>(code) : text[at];
    if (is_escape) at += 3;
  }
  return storage;
}

}  // namespace millpond::detail

#include "command/reader/time_of_day.hpp"

#include "command/reader/digits.hpp"
#include "log/row.hpp"

#include <cstring>

namespace millpond::detail {
namespace {

std::optional<std::int64_t> since_midnight(std::uint64_t hour, std::uint64_t minute,
                                           std::uint64_t second, std::uint64_t part) noexcept {
  if (hour >= 24 || minute >= 60 || second >= 60) return std::nullopt;
  return static_cast<std::int64_t>(((hour * 60 + minute) * 60 + second) * microseconds_per_second +
                                   part);
}

/// Eight letters as a byte each. Those in the mask `places` must be digits, and the rest are zero.
bool load_digits(std::string_view text, std::uint64_t places, std::uint64_t& values) noexcept {
  std::memcpy(&values, text.data(), sizeof values);
  values = (values ^ 0x3030303030303030) & places;
  return (((values + 0x7676767676767676) | values) & 0x8080808080808080) == 0;
}

/// "07:04:01.770192", as nearly every row has it, eight digits at a time.
std::optional<std::int64_t> parse_usual_time(std::string_view text) noexcept {
  std::uint64_t clock = 0;
  std::uint64_t part = 0;
  if (text.size() != 15 || text[2] != ':' || text[5] != ':' || (text[8] != '.' && text[8] != ':') ||
      !load_digits(text, 0xffff00ffff00ffff, clock) ||
      !load_digits(text.substr(7), 0xffffffffffff0000, part)) {
    return std::nullopt;
  }
  // Each byte becomes the number of two digits that starts there.
  clock = clock * 10 + (clock >> 8U);
  part = part * 10 + (part >> 8U);
  auto const at = [](std::uint64_t pairs, unsigned place) { return pairs >> (8 * place) & 0xffU; };
  return since_midnight(at(clock, 0), at(clock, 3), at(clock, 6),
                        (at(part, 2) * 100 + at(part, 4)) * 100 + at(part, 6));
}

/// What follows the seconds, in microseconds. A zone or a year there is no fraction.
std::uint64_t parse_fraction(std::string_view text) noexcept {
  if (text.find_first_of(".,:") != 0) return 0;
  std::uint64_t part = 0;
  std::uint64_t scale = microseconds_per_second;
  for (char const letter : text.substr(1, 6)) {
    if (digit_value(letter) >= 10) break;
    part += digit_value(letter) * (scale /= 10);
  }
  return part;
}

}  // namespace

std::optional<std::int64_t> parse_time(std::string_view text) noexcept {
  if (auto const usual = parse_usual_time(text)) return usual;
  // Whatever stands before the hour, such as a date, is passed over.
  std::size_t const colon = text.find(':');
  if (colon == 0 || colon == std::string_view::npos || text.size() < colon + 6 ||
      text[colon + 3] != ':')
    return std::nullopt;
  std::size_t const hour_digits = colon > 1 && digit_value(text[colon - 2]) < 10 ? 2 : 1;
  std::uint64_t hour = 0;
  std::uint64_t minute = 0;
  std::uint64_t second = 0;
  if (!parse_digits<10>({&text[colon - hour_digits], hour_digits}, hour) ||
      !parse_digits<10>({&text[colon + 1], 2}, minute) ||
      !parse_digits<10>({&text[colon + 4], 2}, second)) {
    return std::nullopt;
  }
  if (text.ends_with('M') || text.ends_with('m')) [[unlikely]] {
    hour = hour % 12 + (text.ends_with("PM") || text.ends_with("pm") ? 12 : 0);
  }
  return since_midnight(hour, minute, second, parse_fraction(text.substr(colon + 6)));
}

}  // namespace millpond::detail

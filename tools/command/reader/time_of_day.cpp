#include "command/reader/time_of_day.hpp"

#include "command/reader/fields.hpp"

#include <absl/strings/ascii.h>

#include <charconv>
#include <ctime>

namespace millpond::detail {
namespace {

constexpr std::int64_t seconds_per_hour = 3600;
constexpr std::int64_t seconds_per_day = 24 * seconds_per_hour;

bool is_digit(char letter) noexcept {
  return absl::ascii_isdigit(static_cast<unsigned char>(letter));
}

/// Whatever stands before the hour, such as a date, is passed over.
std::optional<std::int64_t> second_of_day(std::string const& clock) {
  std::size_t hour = clock.find(':');
  if (hour == std::string::npos) {
    // A shorter number may be a spreadsheet's count of days.
    std::uint64_t since_1970 = 0;
    if (clock.size() != 10 || !parse_digits(clock, since_1970)) return std::nullopt;
    return static_cast<std::int64_t>(since_1970) % seconds_per_day;
  }
  while (hour > 0 && is_digit(clock[hour - 1])) --hour;
  std::tm parts{};
  char const* const end = strptime(&clock[hour], "%H:%M:%S", &parts);
  if (end == nullptr || *end != '\0') return std::nullopt;
  return parts.tm_hour * seconds_per_hour + std::int64_t{parts.tm_min} * 60 + parts.tm_sec;
}

/// What follows the seconds, in microseconds. A zone or a year there is no fraction.
std::int64_t fraction_in(std::string_view text) noexcept {
  if (!text.starts_with('.') && !text.starts_with(',') && !text.starts_with(':')) return 0;
  std::string_view const digits = text.substr(1, 6);
  std::uint32_t part = 0;
  auto read =
      std::from_chars(digits.data(), digits.data() + digits.size(), part).ptr - digits.data();
  for (; read < 6; ++read) part *= 10;
  return part;
}

}  // namespace

std::optional<std::int64_t> time_parser::parse(std::string_view text) {
  std::size_t const colon = text.find(':');
  std::string_view const clock =
      text.substr(0, colon != std::string_view::npos ? colon + 6 : text.find_first_of(".,"));
  if (clock != last_clock_) last_second_ = second_of_day(last_clock_ = clock);
  if (!last_second_) return std::nullopt;
  std::int64_t second = *last_second_;
  if (text.ends_with('M') || text.ends_with('m')) {
    constexpr std::int64_t noon = seconds_per_day / 2;
    second = second % noon + (text.ends_with("PM") || text.ends_with("pm") ? noon : 0);
  }
  return second * microseconds_per_second + fraction_in(text.substr(clock.size()));
}

}  // namespace millpond::detail

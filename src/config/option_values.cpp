#include "config/option_values.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>

namespace millpond::detail {
namespace {

/// A `long double` holds every 64-bit size exactly.
struct quantity {
  long double number = 0;
  std::string unit;
};

std::optional<quantity> read_quantity(std::string const& text) {
  std::string const plain = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", ""}});
  quantity read;
  auto const [rest, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), read.number);
  if (error != std::errc{} || !std::isfinite(read.number) || read.number < 0) return std::nullopt;
  read.unit = absl::StrReplaceAll(rest, {{" ", ""}, {"\u00A0", ""}});
  return read;
}

/// GB is decimal, as on a data sheet. GiB, Gi and a bare G are binary.
std::optional<long double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "bytes") return 1;
  std::size_t const prefix = std::string_view{"kmgtp"}.find(unit.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  unit.remove_prefix(1);
  if (unit == "b") return std::pow(1000.0L, prefix + 1);
  if (unit.empty() || unit == "i" || unit == "ib") return std::pow(1024.0L, prefix + 1);
  return std::nullopt;
}

std::optional<std::size_t> to_bytes(std::optional<quantity> const& read) {
  if (!read) return std::nullopt;
  std::optional<long double> const unit = bytes_in(read->unit);
  // A bare 0.5 was meant as a share of something, not as half a byte.
  if (!unit || (*unit == 1 && read->number != std::floor(read->number))) return std::nullopt;
  long double const bytes = std::round(read->number * *unit);
  if (bytes > std::numeric_limits<std::size_t>::max()) return std::nullopt;
  return static_cast<std::size_t>(bytes);
}

[[noreturn]] void refuse(option_spec const& option, std::string const& text,
                         std::string_view wanted) {
  throw std::invalid_argument{
      absl::StrFormat("\"%s\" takes %s, not \"%s\"", option.name, wanted, text)};
}

}  // namespace

layer_options::value parse_value(option_spec const& option, std::string const& text) {
  std::string const lower = absl::AsciiStrToLower(text);
  std::optional<quantity> const read = read_quantity(text);
  std::optional<std::size_t> const bytes = to_bytes(read);
  switch (option.kind) {
    case option_kind::flag:
      if (lower == "on" || lower == "off") return lower == "on";
      if (bool set = false; absl::SimpleAtob(text, &set)) return set;
      refuse(option, text, "true or false");
    case option_kind::count:
      if (bytes && read->unit.empty()) return *bytes;
      refuse(option, text, "a whole number");
    case option_kind::size:
      if (bytes) return *bytes;
      refuse(option, text, "a size such as 4096, 512MB or 1.5GiB");
    case option_kind::amount:
      if (bytes) return memory_amount{*bytes};
      if (read && read->unit == "%")
        return memory_amount::percent(static_cast<double>(read->number));
      refuse(option, text, "a size such as 4096, 512MB or 1.5GiB, or a percentage such as 50%");
    case option_kind::choice:
      if (std::ranges::count(option.choices, lower) != 0) return lower;
      refuse(option, text, "one of " + placeholder_of(option));
    default:
      if (!text.empty()) return text;
      refuse(option, text, "some text");
  }
}

std::string placeholder_of(option_spec const& option) {
  switch (option.kind) {
    case option_kind::flag:
      return "";
    case option_kind::count:
      return "N";
    case option_kind::size:
      return "SIZE";
    case option_kind::amount:
      return "SIZE|N%";
    case option_kind::choice:
      return absl::StrJoin(option.choices, "|", absl::StreamFormatter());
    case option_kind::stack:
      return "STACK";
    default:
      return "TEXT";
  }
}

}  // namespace millpond::detail

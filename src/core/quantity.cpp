#include "core/quantity.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <string_view>

namespace millpond::detail {
namespace {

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

}  // namespace

std::optional<quantity> read_quantity(std::string const& text) {
  std::string const plain = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", ""}});
  quantity read;
  auto const [rest, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), read.number);
  if (error != std::errc{} || !std::isfinite(read.number) || read.number < 0) return std::nullopt;
  read.unit = absl::StrReplaceAll(rest, {{" ", ""}, {"\u00A0", ""}});
  return read;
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

}  // namespace millpond::detail

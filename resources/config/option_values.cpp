#include "config/option_values.hpp"

#include "core/format.hpp"
#include "core/quantity.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

namespace millpond::detail {
namespace {

[[noreturn]] void refuse(option_spec const& option, std::string const& text,
                         std::string_view wanted) {
  throw std::invalid_argument{formatted("\"%s\" takes %s, not \"%s\"", option.name, wanted, text)};
}

}  // namespace

layer_options::value parse_value(option_spec const& option, std::string const& text) {
  std::string lower = absl::AsciiStrToLower(text);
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

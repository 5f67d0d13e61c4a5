#include "core/description/option_reader.hpp"

#include "core/format.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace millpond::detail {
namespace {

/// A `long double` holds every 64-bit size exactly.
struct quantity {
  long double number = 0;
  std::string unit;
};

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

/// A number that is not negative, and whatever follows it, in lower case and without spaces.
std::optional<quantity> read_quantity(std::string const& text) {
  std::string const plain = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", ""}});
  quantity read;
  auto const [rest, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), read.number);
  if (error != std::errc{} || !std::isfinite(read.number) || read.number < 0) return std::nullopt;
  read.unit = absl::StrReplaceAll(rest, {{" ", ""}, {"\u00A0", ""}});
  return read;
}

/// Empty unless it is a size.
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
  throw std::invalid_argument{formatted("\"%s\" takes %s, not \"%s\"", option.name, wanted, text)};
}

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

struct option_reader {
  text_cursor& cursor;
  std::string_view owner;
  std::span<option_spec const> specs;
  std::vector<option_spec const*> given;

  [[nodiscard]] std::string choices() const {
    if (specs.empty()) return formatted("%s has no options", owner);
    auto const spell = [](std::string* out, option_spec const& option) {
      *out += formatted("%s%s%s", option.name, option.kind == option_kind::flag ? "" : "=",
                        placeholder_of(option));
    };
    return formatted("the options of %s are %s", owner, absl::StrJoin(specs, ", ", spell));
  }

  [[nodiscard]] option_spec const* find(auto matches) const {
    auto const found = std::ranges::find_if(specs, matches);
    return found == specs.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool was_given(option_spec const& option) const {
    return std::ranges::find(given, &option) != given.end();
  }

  /// Reads up to the value, if there is one. Returns the option, and whether it is a bare flag.
  std::pair<option_spec const*, bool> read_name() {
    std::size_t const start = cursor.position();
    std::string const word = cursor.take_name();
    option_spec const* option = find([&](auto& one) { return one.name == word; });
    bool const alone = cursor.at_one_of(",)");
    bool const bare_flag = alone && option != nullptr && option->kind == option_kind::flag;
    if (!bare_flag && !cursor.take('=')) {
      cursor.go_back_to(start);
      option = find([&](auto& one) { return alone && std::ranges::count(one.choices, word) != 0; });
      if (option == nullptr) {
        option = find([&](auto& one) {
          return one.kind != option_kind::flag && (one.repeats || !was_given(one));
        });
      }
    }
    if (option == nullptr) cursor.fail_at(start, "no such option; " + choices());
    if (!option->repeats && was_given(*option)) {
      cursor.fail_at(start, formatted("\"%s\" is given twice", option->name));
    }
    given.push_back(option);
    return {option, bare_flag};
  }

  layer_options::value read_value(option_spec const& option) {
    std::size_t const start = cursor.position();
    std::string const text = cursor.take_value();
    if (option.kind != option_kind::text && cursor.at_comma_in_number()) {
      cursor.fail_at(cursor.position(),
                     "a comma between digits is ambiguous: write 1000 or 1.5 for one number, and "
                     "put a space after a comma between two");
    }
    try {
      return parse_value(option, text);
    } catch (std::invalid_argument const& error) {
      cursor.fail_at(start, formatted("%s; %s", error.what(), choices()));
    }
  }
};

}  // namespace

layer_options read_options(text_cursor& cursor, std::size_t start, std::string_view owner,
                           std::span<option_spec const> specs,
                           std::function<void(option_spec const&)> const& read_stack) {
  option_reader reader{cursor, owner, specs};
  layer_options values;
  bool const has_brackets = cursor.take('(');
  while (has_brackets && !cursor.take(')')) {
    if (cursor.at_end() || cursor.at_one_of(",|")) {
      cursor.fail_expecting("an option or \")\"; " + reader.choices());
    }
    auto const [option, bare_flag] = reader.read_name();
    if (option->kind == option_kind::stack) {
      read_stack(*option);
    } else {
      values.add(option->name, bare_flag ? true : reader.read_value(*option));
    }
    if (!cursor.take(',') && !cursor.at_one_of(")")) {
      cursor.fail_expecting("\",\" or \")\"; text with a bracket, bar or comma needs quotes");
    }
  }
  for (option_spec const& option : specs) {
    if (option.required && !reader.was_given(option)) {
      cursor.fail_at(start, formatted("%s needs %s=%s in brackets: %s", owner, option.name,
                                      placeholder_of(option), option.help));
    }
  }
  return values;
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

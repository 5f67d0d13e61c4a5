#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace millpond::detail {

/// A `long double` holds every 64-bit size exactly.
struct quantity {
  long double number = 0;
  std::string unit;
};

/// A number that is not negative, and whatever follows it, in lower case and without spaces.
[[nodiscard]] std::optional<quantity> read_quantity(std::string const& text);
/// Empty unless it is a size.
[[nodiscard]] std::optional<std::size_t> to_bytes(std::optional<quantity> const& read);

}  // namespace millpond::detail

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millpond::detail {

/// Reads "07:04:01.770192", with or without a date, or seconds since 1970.
class time_parser {
 public:
  /// Microseconds since midnight. Empty if the hour, minute or second is lost or impossible.
  [[nodiscard]] std::optional<std::int64_t> parse(std::string_view text);

 private:
  /// The text up to the fraction seldom changes from one row to the next.
  std::string last_clock_;
  std::optional<std::int64_t> last_second_;
};

}  // namespace millpond::detail

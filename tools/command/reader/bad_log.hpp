#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

namespace millpond::detail {

class bad_log : public std::runtime_error {
 public:
  explicit bad_log(std::string const& cause) : std::runtime_error{cause} {}
  bad_log(std::size_t line, std::string const& cause)
      : std::runtime_error{"line " + std::to_string(line) + ": " + cause} {}
};

/// A value from a file, quoted, shortened and safe to print.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace millpond::detail

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace millpond::detail {

/// Microseconds since midnight. Empty if the hour, minute or second is lost or impossible.
[[nodiscard]] std::optional<std::int64_t> parse_time(std::string_view text) noexcept;

}  // namespace millpond::detail

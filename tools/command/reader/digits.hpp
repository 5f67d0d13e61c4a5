#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <system_error>

namespace millpond::detail {

inline constexpr auto digit_values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(0xff);
  for (std::uint8_t value = 0; value < 16; ++value) {
    values[static_cast<unsigned char>("0123456789abcdef"[value])] = value;
    values[static_cast<unsigned char>("0123456789ABCDEF"[value])] = value;
  }
  return values;
}();

/// 255 for what is no hexadecimal digit.
[[nodiscard]] inline unsigned digit_value(char letter) noexcept {
  return digit_values[static_cast<unsigned char>(letter)];
}

template <unsigned Base>
[[gnu::noinline]] bool parse_many_digits(std::string_view text, std::uint64_t& value) noexcept {
  auto const [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, Base);
  return error == std::errc{} && end == text.data() + text.size();
}

/// Nothing but digits. Short numbers cannot overflow, and read twice as fast with no check of that.
template <unsigned Base>
[[nodiscard, gnu::always_inline]] inline bool parse_digits(std::string_view text,
                                                           std::uint64_t& value) noexcept {
  if (text.empty() || text.size() > 16) [[unlikely]] {
    return parse_many_digits<Base>(text, value);
  }
  std::uint64_t sum = 0;
  for (char const letter : text) {
    unsigned const digit = digit_value(letter);
    if (digit >= Base) return false;
    sum = sum * Base + digit;
  }
  value = sum;
  return true;
}

}  // namespace millpond::detail

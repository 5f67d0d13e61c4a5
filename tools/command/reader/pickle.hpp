#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace millpond::detail {

/// Python's plain values, from a pickle of protocol 2 to 5. Whatever would import or call anything
/// is a `bad_log`. It points into the bytes that it was read from.
class pickle {
 public:
  /// A tuple or a set counts as a list, a bool as an integer, and a float as none.
  enum class kind : std::uint8_t { none, integer, text, list, dict };

  struct value {
    kind type = kind::none;
    std::uint32_t length = 0;  ///< Of a text.
    std::uint64_t number = 0;  ///< An integer, the offset of a text, or the index of a container.
  };

  explicit pickle(std::string_view bytes);

  [[nodiscard]] value root() const noexcept { return root_; }
  /// These three give an empty result for a value of another kind.
  [[nodiscard]] std::string_view text(value of) const noexcept;
  [[nodiscard]] std::span<value const> items(value list) const noexcept;
  /// Looks at the first 64 keys.
  [[nodiscard]] value find(value dict, std::string_view key) const noexcept;

 private:
  class machine;

  std::string_view bytes_;
  std::vector<std::vector<value>> containers_;  // a dict's keys and values take turns
  value root_;
};

}  // namespace millpond::detail

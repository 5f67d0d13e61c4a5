#pragma once

#include "command/reader/input.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millpond::detail {

inline constexpr std::size_t max_pickle_bytes = std::size_t{8} << 30U;

/// Python's plain values, from a pickle of protocol 2 to 5. Whatever would import or call anything
/// is a `bad_log`.
class pickle {
 public:
  /// A tuple or a set counts as a list, a bool as an integer, and a float, or an integer of more
  /// than 60 bits, as none. An `object` is what a hook made. No result is `unfinished`.
  enum class kind : std::uint8_t { none, integer, text, list, dict, object, unfinished };

  /// Equal texts are equal values.
  struct value {
    constexpr value(kind of = kind::none, std::uint64_t bits = 0) noexcept
        : type{of}, number(bits) {}

    kind type : 4;
    std::uint64_t number : 60;  ///< An integer, or else an index.

    friend bool operator==(value, value) = default;
  };

  /// Sees each list and dict once it is whole, and may give a smaller value to keep in its place,
  /// as `object_hook` does for Python's JSON reader. A dict's keys and values take turns.
  class hook {
   public:
    virtual ~hook() = default;
    virtual std::optional<value> replace(kind type, std::span<value const> contents) = 0;
  };

  /// Returns the outermost value. The file is read a piece at a time.
  value read(input& source, hook& objects);

  [[nodiscard]] value make_text(std::string_view text);
  /// These give an empty result for a value of another kind.
  [[nodiscard]] std::string_view text(value of) const noexcept;
  [[nodiscard]] std::span<value const> items(value list) const noexcept;
  [[nodiscard]] value find(value dict, std::string_view key) const;
  /// Looks at the first 64 keys of a dict's contents.
  [[nodiscard]] static value find(std::span<value const> contents, value key) noexcept;

 private:
  class machine;

  std::deque<std::string> texts_;
  absl::flat_hash_map<std::string_view, std::size_t, absl::Hash<std::string_view>> text_numbers_;
  std::deque<std::vector<value>> containers_;
};

}  // namespace millpond::detail

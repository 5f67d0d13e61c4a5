#pragma once

#include <millpond/core/resource_ref.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace millpond::detail {

enum class option_kind : std::uint8_t {
  flag,    ///< Its name alone, or `name=true` or `name=false`.
  count,   ///< A whole number.
  size,    ///< Bytes: `4096`, `1.5GiB`, `512 MB`.
  amount,  ///< A size, or a percentage of the device.
  text,    ///< Such as a path. Write it with `quote_if_needed` in a layer's `name()`.
  choice,  ///< One of `choices`, read as text. It too may be given with no name.
  stack,   ///< A description of its own.
};

/// A value with no name goes to the first option that is not a flag and has none yet.
struct option_spec {
  std::string_view name;
  option_kind kind;
  std::string_view help;
  bool required = false;
  bool repeats = false;
  std::vector<std::string_view> choices;
};

/// What a description gave one layer, already checked against its `option_spec`s.
class layer_options {
 public:
  /// Both a count and a size are a `std::size_t`.
  using value = std::variant<bool, std::size_t, memory_amount, std::string, layer_share>;

  void add(std::string_view name, value given) { values_.emplace_back(name, std::move(given)); }

  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const {
    return first<bool>(name).value_or(otherwise);
  }
  [[nodiscard]] auto count(std::string_view name) const { return first<std::size_t>(name); }
  [[nodiscard]] auto size(std::string_view name) const { return first<std::size_t>(name); }
  [[nodiscard]] auto amount(std::string_view name) const { return first<memory_amount>(name); }
  [[nodiscard]] auto text(std::string_view name) const { return first<std::string>(name); }

  /// A stack is an empty share until a factory asks: nothing is built before then.
  template <class Value>
  [[nodiscard]] std::vector<Value> all(std::string_view name) const {
    std::vector<Value> found;
    for (auto const& [given_name, given] : values_) {
      if (given_name == name) found.push_back(std::get<Value>(given));
    }
    return found;
  }

 private:
  template <class Value>
  [[nodiscard]] std::optional<Value> first(std::string_view name) const {
    std::vector<Value> found = all<Value>(name);
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
  }

  std::vector<std::pair<std::string_view, value>> values_;
};

}  // namespace millpond::detail

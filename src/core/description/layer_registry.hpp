#pragma once

#include "core/description/layer_options.hpp"

#include <millpond/core/resource_ref.hpp>

#include <string_view>
#include <vector>

namespace millpond::detail {

/// What a factory is given. The device that the stack is for is the current one.
struct layer_request : layer_options {
  layer_share below;  ///< Empty for `layer_role::upstream`.

  /// A layer takes its access from its upstream at run time, so one handle type serves all.
  [[nodiscard]] resource_ref upstream() const noexcept { return resource_ref{*below}; }
};

/// How a layer is written in a stack description. Only `make` may build anything.
struct layer_entry {
  std::string_view name;
  layer_role role = layer_role::adaptor;
  std::string_view summary;
  std::vector<option_spec> options;
  /// For a rule that an option's kind does not state: throws `std::invalid_argument`.
  void (*check)(layer_options const&) = nullptr;
  /// Of an upstream's memory: the device's alone if null.
  memory_access (*access)(layer_options const&) = nullptr;
  /// The name of the layer below when the text gives none: "cuda" if null.
  std::string_view (*default_upstream)() = nullptr;
  layer_share (*make)(layer_request const&) = nullptr;
};

/// The entry of an adaptor that has no options.
template <class Layer>
[[nodiscard]] layer_entry plain_adaptor(std::string_view name, std::string_view summary) {
  return {.name = name, .summary = summary, .make = [](layer_request const& given) {
            return layer_share::make<Layer>(given.below);
          }};
}

/// One of these at namespace scope gives a layer its name in stack descriptions. `entry` is called
/// on first use, so that loading the library allocates nothing.
class named_layer {
 public:
  explicit named_layer(layer_entry (*entry)()) noexcept;

  /// By role and then by name.
  [[nodiscard]] static std::vector<layer_entry> const& all_entries();

 private:
  layer_entry (*entry_)();
  named_layer const* next_;
};

}  // namespace millpond::detail

#pragma once

#include "config/layer_options.hpp"

#include <millpond/config/layer_list.hpp>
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
  layer_role role;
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

/// Each file in config/layers defines one of these, at namespace scope, to register its layers.
class layer_family {
 public:
  explicit layer_family(std::vector<layer_entry> (*entries)()) noexcept;

  /// The layers of every family, by role and then by name.
  [[nodiscard]] static std::vector<layer_entry> const& all_entries();

 private:
  std::vector<layer_entry> (*entries_)();
  layer_family const* next_;
};

}  // namespace millpond::detail

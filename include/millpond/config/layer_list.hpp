#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>

#include <string>
#include <vector>

namespace millpond {

/// An option of a layer in a stack description.
struct option_summary {
  std::string name;       ///< What comes before the `=`.
  std::string value;      ///< "SIZE", "SIZE|N%", "N", "TEXT", "STACK" or "a|b"; empty for a flag.
  std::string help;       ///< One line for people.
  bool required = false;  ///< Whether a description without it is refused.
};

/// A layer that a stack description can name.
struct layer_summary {
  std::string name;                       ///< Its class's, without the suffix.
  layer_role role = layer_role::adaptor;  ///< Where it may stand in a stack.
  std::string summary;                    ///< One line for people.
  std::vector<option_summary> options;    ///< In the order that unnamed values fill them.
};

/// Every layer that a stack description can name, by role and then by name. Needs no device.
[[nodiscard]] std::vector<layer_summary> list_layers();

}  // namespace millpond

#endif

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace millpond {

enum class layer_role : std::uint8_t { upstream, pool, adaptor };

struct option_summary {
  std::string name;
  std::string value;  ///< "SIZE", "SIZE|N%", "N", "TEXT", "STACK" or "a|b"; empty for a flag.
  std::string help;
  bool required = false;
};

struct layer_summary {
  std::string name;
  layer_role role = layer_role::adaptor;
  std::string summary;
  std::vector<option_summary> options;  ///< In the order that unnamed values fill them.
};

/// Every layer that a stack description can name, by role and then by name. Needs no device.
[[nodiscard]] std::vector<layer_summary> list_layers();

}  // namespace millpond

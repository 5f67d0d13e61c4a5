#pragma once

#include "core/description/layer_registry.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace millpond::detail {

struct planned_layer;

/// A description that is known to be good, from the outermost layer in.
struct stack_plan {
  std::vector<planned_layer> layers;
  /// What the text allows. An upstream made in code may allow less.
  memory_access access = memory_access::host_device;

  /// Of a whole stack on the current device: the upstream that the text leaves out, if it does.
  [[nodiscard]] std::optional<std::string_view> implied_upstream() const;
};

struct stack_option {
  std::string_view name;
  stack_plan plan;
};

struct planned_layer {
  layer_entry const* entry = nullptr;
  layer_options options;
  std::vector<stack_option> stack_options;
};

enum class stack_form : std::uint8_t {
  whole,          ///< Ends in an upstream, written or not.
  over_upstream,  ///< Pools and adaptors.
  adaptors_only,
};

/// Builds nothing and starts no device. A mistake is an `std::invalid_argument` that names
/// `origin`.
[[nodiscard]] stack_plan parse_description(std::string_view text, stack_form form,
                                           std::string_view origin = "stack description");

/// The part of `text` that describes a device's whole stack, where `text` may give each its own:
/// "0: pool; 2-3, 5: arena(4GiB); cuda". It is "pool" for a device that is left out. All of the
/// text is checked, as by `parse_description`.
[[nodiscard]] std::string_view description_for_device(std::string_view text, int device,
                                                      int device_count, std::string_view origin);

/// For the current device. `upstream` is empty for a whole stack. Throws `std::invalid_argument`,
/// before it builds anything, unless the memory would provide `needed`.
[[nodiscard]] layer_share build_stack(stack_plan const& plan, memory_access needed,
                                      layer_share upstream = {});

}  // namespace millpond::detail

#pragma once

#include "driver/resets.hpp"

#include <millpond/core/layer.hpp>

#include <optional>

namespace millpond::detail {

/// A second base for a layer that keeps memory to hand out later. If a device reset destroys that
/// memory, requests to any stack that holds the layer are refused before they reach it.
class reset_sensitive_layer : non_copyable {
 public:
  /// The first layer of `stack` that has lost its memory, or null.
  [[nodiscard]] static layer const* find_lost(layer const& stack);

 protected:
  reset_sensitive_layer(int device, bool outlasts_resets);
  ~reset_sensitive_layer();

 private:
  std::optional<generation_stamp> made_;
};

}  // namespace millpond::detail

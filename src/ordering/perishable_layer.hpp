#pragma once

#include "driver/resets.hpp"

#include <millpond/core/layer.hpp>

#include <optional>

namespace millpond::detail {

/// A second base for a layer that keeps memory to hand out later. If a device reset destroys that
/// memory, requests to any stack that holds the layer are refused before they reach it.
class perishable_layer {
 public:
  perishable_layer(perishable_layer const&) = delete;
  perishable_layer& operator=(perishable_layer const&) = delete;

  /// The first layer of `stack` that has lost its memory, or null.
  [[nodiscard]] static layer const* find_lost(layer const& stack);

 protected:
  perishable_layer(int device, bool outlasts_resets);
  ~perishable_layer();

 private:
  std::optional<era_stamp> made_;
};

}  // namespace millpond::detail

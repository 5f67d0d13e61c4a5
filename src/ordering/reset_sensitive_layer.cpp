#include "ordering/reset_sensitive_layer.hpp"

namespace millpond::detail {
namespace {

/// Those that a reset would affect. While there are none, no stack need be searched.
constinit std::atomic<std::size_t> layers_at_risk{0};

}  // namespace

reset_sensitive_layer::reset_sensitive_layer(int device, bool outlasts_resets) {
  if (outlasts_resets) return;
  made_.emplace(device);
  ++layers_at_risk;
}

reset_sensitive_layer::~reset_sensitive_layer() {
  if (made_) --layers_at_risk;
}

layer const* reset_sensitive_layer::find_lost(layer const& stack) {
  if (layers_at_risk == 0) return nullptr;
  if (auto const* const sensitive = dynamic_cast<reset_sensitive_layer const*>(&stack)) {
    if (!sensitive->made_) return nullptr;
    if (sensitive->made_->is_known_to_be_over()) return &stack;
  }
  for (layer const* const upstream : stack.upstreams()) {
    if (layer const* const lost = find_lost(*upstream)) return lost;
  }
  return nullptr;
}

}  // namespace millpond::detail

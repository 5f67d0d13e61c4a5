#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource.hpp>

#include <optional>

namespace millpond {

namespace detail {

template <class Handle>
[[nodiscard]] layer* find_layer_in(layer& stack) {
  if (dynamic_cast<typename Handle::layer_type*>(&stack) != nullptr &&
      provides(stack.access(), Handle::access)) {
    return &stack;
  }
  for (layer* const upstream : stack.upstreams()) {
    if (layer* const found = find_layer_in<Handle>(*upstream)) return found;
  }
  return nullptr;
}

}  // namespace detail

/// The outermost layer of a type in a stack: `find_layer<pool_resource<>>(stack)`.
template <class Handle, detail::our_resource Stack>
[[nodiscard]] std::optional<Handle> find_layer(Stack const& stack) {
  detail::layer* const found = detail::find_layer_in<Handle>(*stack.share());
  if (found == nullptr) return std::nullopt;
  return Handle{detail::layer_share{*found}};
}

/// The same with the access deduced: `find_layer<pool_resource>(stack)`.
template <template <memory_access> class Handle, detail::our_resource Stack>
[[nodiscard]] std::optional<Handle<Stack::access>> find_layer(Stack const& stack) {
  return find_layer<Handle<Stack::access>>(stack);
}

}  // namespace millpond

#endif

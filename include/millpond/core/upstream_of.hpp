#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <optional>

namespace millpond {

/// A stack without its outermost layer. Empty if there is nothing below that.
template <detail::our_resource Stack>
[[nodiscard]] std::optional<basic_any_resource<Stack::access>> upstream_of(Stack const& stack) {
  detail::layer_share const& whole = stack.share();
  detail::layer const* outermost = whole.get();
  // A layer with no name is internal to the library, and descriptions leave it out too.
  while (outermost->name().empty()) outermost = outermost->upstreams().at(0);
  auto const below = outermost->upstreams();
  if (below.empty()) return std::nullopt;
  return basic_any_resource<Stack::access>{detail::layer_share{*below.front()}};
}

}  // namespace millpond

#endif

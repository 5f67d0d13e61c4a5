#pragma once

#include "diagnostics/sanitizer.hpp"

#include <millpond/core/layer.hpp>

#include <functional>

namespace millpond::detail {

/// Builds a pool's engine over an upstream.
using engine_maker = std::function<layer_share(layer_share upstream)>;

/// `make_engine(upstream)`. If there is a checker, and it can follow the upstream's memory, the
/// engine goes between two layers that tell it of each chunk and block. The result is a `Kind`,
/// which is `pool_layer` or `arena_layer`, and describes itself as the engine does.
template <class Kind>
[[nodiscard]] layer_share make_checked(layer_share upstream, engine_maker const& make_engine,
                                       memory_checker* checker = attached_sanitizer());

/// The engine in what `make_checked<pool_layer>` gave.
[[nodiscard]] layer& unchecked_pool(layer& pool) noexcept;

}  // namespace millpond::detail

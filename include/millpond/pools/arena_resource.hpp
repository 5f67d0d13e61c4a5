#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>

namespace millpond {

/// How an `arena_resource` gets back unfenced memory.
struct arena_options {
  /// As in `pool_options`.
  bool device_fence = true;
};

namespace detail {

/// Marks a layer as an arena, for `find_layer`.
class arena_layer {};

[[nodiscard]] layer_share make_arena(layer_share upstream, memory_amount size,
                                     arena_options const& options);
[[nodiscard]] layer_share make_arena(void* memory, std::size_t bytes, memory_access access,
                                     arena_options const& options);

}  // namespace detail

/// Divides one region, as a pool does, and calls no upstream between construction and destruction.
template <memory_access Access = memory_access::device>
class arena_resource : public resource_handle<Access, detail::arena_layer> {
 public:
  using resource_handle<Access, detail::arena_layer>::resource_handle;

  /// Takes `size` from `upstream` at once, or throws `out_of_memory`.
  arena_resource(basic_resource_ref<Access> upstream, memory_amount size,
                 arena_options const& options = {})
      : arena_resource{detail::make_arena(upstream.share(), size, options)} {}

  /// Over the caller's memory, on the current device. It must have no work pending, and outlive the
  /// arena, the containers on it and the graphs that use it.
  arena_resource(void* memory, std::size_t bytes, arena_options const& options = {})
      : arena_resource{detail::make_arena(memory, bytes, Access, options)} {}
};

template <resource Upstream>
arena_resource(Upstream&&, memory_amount, arena_options const& = {})
    -> arena_resource<access_of<Upstream>>;

}  // namespace millpond

#endif

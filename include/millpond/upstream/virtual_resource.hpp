#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <optional>

namespace millpond {
namespace detail {

/// A pool that finds this as its upstream maps pages itself.
class virtual_layer : public layer {
 public:
  using layer::layer;
};

}  // namespace detail

/// Pages mapped with CUDA's virtual memory calls: the best upstream for a pool, which can then move
/// them. Used by itself, it maps whole pages for each block, and a free on a stream waits on the
/// host for that stream. Throws `cuda_error` for a device that has no virtual memory.
class virtual_resource : public resource_handle<memory_access::device, detail::virtual_layer> {
 public:
  using resource_handle::resource_handle;

  virtual_resource() : virtual_resource{std::nullopt} {}
  /// On the current device, unless given another.
  explicit virtual_resource(std::optional<int> device);
};

}  // namespace millpond

#endif

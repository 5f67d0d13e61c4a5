#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <optional>

namespace millpond {
namespace detail {

class cuda_layer : public layer {
 public:
  using layer::layer;
};

}  // namespace detail

/// `cudaMalloc` and `cudaFree` for each block. A free on a stream waits on the host for that
/// stream. All those of one device are equal: any can free another's block.
class cuda_resource : public resource_handle<memory_access::device, detail::cuda_layer> {
 public:
  using resource_handle::resource_handle;

  cuda_resource() : cuda_resource{std::nullopt} {}
  /// On the current device, unless given another.
  explicit cuda_resource(std::optional<int> device);
};

}  // namespace millpond

#endif

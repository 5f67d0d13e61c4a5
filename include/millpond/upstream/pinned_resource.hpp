#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <optional>

namespace millpond {
namespace detail {

class pinned_layer : public layer {
 public:
  using layer::layer;
};

}  // namespace detail

/// Page-locked host memory that every device reaches. A block under 2 MiB is from `cudaHostAlloc`;
/// a larger one is huge pages on the device's NUMA node, registered. A free on a stream waits on
/// the host for that stream. All those of one device are equal.
class pinned_resource : public resource_handle<memory_access::host_device, detail::pinned_layer> {
 public:
  using resource_handle::resource_handle;

  pinned_resource() : pinned_resource{std::nullopt} {}
  /// On the current device, unless given another.
  explicit pinned_resource(std::optional<int> device);
};

}  // namespace millpond

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <optional>

namespace millpond {
namespace detail {

class managed_layer : public layer {
 public:
  using layer::layer;
};

}  // namespace detail

/// `cudaMallocManaged` for each block: memory that migrates, and may exceed the device. A free on a
/// stream waits on the host for that stream. All those of one device are equal.
class managed_resource : public resource_handle<memory_access::host_device, detail::managed_layer> {
 public:
  using resource_handle::resource_handle;

  managed_resource() : managed_resource{std::nullopt} {}
  /// On the current device, unless given another.
  explicit managed_resource(std::optional<int> device);
};

}  // namespace millpond

#endif

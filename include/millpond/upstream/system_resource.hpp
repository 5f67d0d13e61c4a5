#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <optional>

namespace millpond {
namespace detail {

class system_layer : public layer {
 public:
  using layer::layer;
};

}  // namespace detail

/// Where a `system_resource` prefers its memory to be.
struct system_options {
  /// Device memory to leave for other allocators: the part of a block that would eat into it is
  /// advised to stay on the host. If left out, no advice is given.
  std::optional<memory_amount> headroom{};
  std::optional<int> device{};  ///< The current one if left out.
};

/// Pageable host memory that kernels use directly, as on Grace Hopper or with HMM. Throws
/// `cuda_error` for a device that cannot. A free on a stream waits on the host for that stream.
class system_resource : public resource_handle<memory_access::host_device, detail::system_layer> {
 public:
  using resource_handle::resource_handle;

  system_resource() : system_resource{system_options{}} {}
  /// Those with the same options and device are equal.
  explicit system_resource(system_options const& options);
};

}  // namespace millpond

#endif

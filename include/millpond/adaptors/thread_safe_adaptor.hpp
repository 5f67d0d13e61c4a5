#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

namespace millpond {
namespace detail {

class thread_safe_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream);
};

}  // namespace detail

/// Lets one thread at a time into a resource of your own. Millpond's resources do not need it.
template <memory_access Access = memory_access::device>
class thread_safe_adaptor : public resource_handle<Access, detail::thread_safe_layer> {
 public:
  using resource_handle<Access, detail::thread_safe_layer>::resource_handle;

  /// Only the calls that come through this adaptor take its lock.
  explicit thread_safe_adaptor(basic_resource_ref<Access> upstream, no_options /*options*/ = {})
      : thread_safe_adaptor{detail::thread_safe_layer::make(upstream.share())} {}
};

template <resource Upstream>
thread_safe_adaptor(Upstream&&, no_options = {}) -> thread_safe_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

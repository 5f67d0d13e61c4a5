#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

namespace millpond {
namespace detail {

class fallback_layer : public layer {
 public:
  using layer::layer;
  [[nodiscard]] static layer_share make(layer_share first, layer_share second);
};

}  // namespace detail

/// Allocates from `second` whenever `first` is out of memory. Both must be of the same device.
template <memory_access Access = memory_access::device>
class fallback_adaptor : public resource_handle<Access, detail::fallback_layer> {
 public:
  using resource_handle<Access, detail::fallback_layer>::resource_handle;

  /// Each block is freed to the one that it came from.
  fallback_adaptor(basic_resource_ref<Access> first, basic_resource_ref<Access> second)
      : fallback_adaptor{detail::fallback_layer::make(first.share(), second.share())} {}
};

template <resource First, resource Second>
fallback_adaptor(First&&, Second&&)
    -> fallback_adaptor<provides(access_of<First>, access_of<Second>) ? access_of<Second>
                                                                      : access_of<First>>;

}  // namespace millpond

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <string_view>

namespace millpond {
namespace detail {

class tag_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream, std::string_view name);
};

}  // namespace detail

/// Tags every block that passes through it, whatever the calling thread's tag is.
template <memory_access Access = memory_access::device>
class tag_adaptor : public resource_handle<Access, detail::tag_layer> {
 public:
  using resource_handle<Access, detail::tag_layer>::resource_handle;

  /// Throws `std::invalid_argument` for an empty name.
  tag_adaptor(basic_resource_ref<Access> upstream, std::string_view name)
      : tag_adaptor{detail::tag_layer::make(upstream.share(), name)} {}
};

template <resource Upstream>
tag_adaptor(Upstream&&, std::string_view) -> tag_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

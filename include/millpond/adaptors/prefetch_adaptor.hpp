#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

namespace millpond {

/// Where a `prefetch_adaptor` moves blocks to, and its advice about that place.
struct prefetch_options {
  bool to_host = false;  ///< Rather than to the resource's device.
  /// Each gives the `memory_advice` of the same name.
  bool read_mostly = false;
  bool preferred_location = false;
  bool accessed_by = false;
};

namespace detail {

class prefetch_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream, prefetch_options options);
};

}  // namespace detail

/// Moves each new block of managed or system memory to the device, in order on its stream, so that
/// its first use takes no page faults. It leaves other memory alone, and moves none in a capture.
template <memory_access Access = memory_access::device>
class prefetch_adaptor : public resource_handle<Access, detail::prefetch_layer> {
 public:
  using resource_handle<Access, detail::prefetch_layer>::resource_handle;

  /// `upstream` may be any stack.
  explicit prefetch_adaptor(basic_resource_ref<Access> upstream, prefetch_options options = {})
      : prefetch_adaptor{detail::prefetch_layer::make(upstream.share(), options)} {}
};

template <resource Upstream>
prefetch_adaptor(Upstream&&, prefetch_options = {}) -> prefetch_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

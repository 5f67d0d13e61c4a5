#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/pools/scratch_scope.hpp>

#include <cstddef>
#include <optional>

namespace millpond {

/// How a `scratch_resource` grows.
struct scratch_options {
  /// The least that it takes from upstream at a time. It doubles from there.
  std::size_t chunk_size = 2_MiB;
};

namespace detail {

class scratch_layer : public layer {
 public:
  using layer::layer;
  /// With no stream, it serves the first one that allocates.
  [[nodiscard]] static layer_share make(layer_share upstream, std::optional<stream_ref> stream,
                                        scratch_options options);
};

}  // namespace detail

/// A bump allocator for one stream's temporaries. A block's space is used again once it, and every
/// later block, has been freed by a call or by a `scratch_scope`.
///
/// A request on another stream, a synchronous one and one in a graph capture go upstream.
template <memory_access Access = memory_access::device>
class scratch_resource : public resource_handle<Access, detail::scratch_layer> {
 public:
  using resource_handle<Access, detail::scratch_layer>::resource_handle;

  /// It keeps a `millpond::stream` alive. A raw one may be destroyed once its blocks are freed.
  scratch_resource(basic_resource_ref<Access> upstream, stream_ref stream,
                   scratch_options options = {})
      : scratch_resource{detail::scratch_layer::make(upstream.share(), stream, options)} {}
};

template <resource Upstream>
scratch_resource(Upstream&&, stream_ref, scratch_options = {})
    -> scratch_resource<access_of<Upstream>>;

}  // namespace millpond

#endif

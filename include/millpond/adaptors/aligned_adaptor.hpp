#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>

namespace millpond {

/// Which blocks an `aligned_adaptor` aligns, and to what.
struct aligned_options {
  std::size_t alignment = default_alignment;  ///< A power of two.
  std::size_t threshold = 0;  ///< Smaller blocks get only the alignment that they ask for.
};

namespace detail {

class aligned_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream, aligned_options options);
};

}  // namespace detail

/// Gives every block at least an alignment, even over a resource that ignores alignments.
template <memory_access Access = memory_access::device>
class aligned_adaptor : public resource_handle<Access, detail::aligned_layer> {
 public:
  using resource_handle<Access, detail::aligned_layer>::resource_handle;

  /// Throws `std::invalid_argument` for an alignment that is not supported.
  aligned_adaptor(basic_resource_ref<Access> upstream, aligned_options options)
      : aligned_adaptor{detail::aligned_layer::make(upstream.share(), options)} {}
  aligned_adaptor(basic_resource_ref<Access> upstream, std::size_t alignment)
      : aligned_adaptor{upstream, aligned_options{.alignment = alignment}} {}
};

template <resource Upstream, class Options = aligned_options>
aligned_adaptor(Upstream&&, Options) -> aligned_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

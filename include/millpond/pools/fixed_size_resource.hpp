#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>

namespace millpond {

/// The blocks and chunks of a `fixed_size_resource`.
struct fixed_size_options {
  std::size_t block_size = 1_MiB;  ///< The largest request that it serves.
  /// Taken from upstream at a time. Zero is 16 blocks, or as near as 2 to 32 MiB allows.
  std::size_t blocks_per_chunk = 0;
};

namespace detail {

struct fixed_size_layer {
  /// Throws `std::invalid_argument` for an empty block, or a chunk past `max_request`.
  static void check(fixed_size_options const& options);
  [[nodiscard]] static layer_share make(layer_share upstream, fixed_size_options const& options);

  std::size_t block_size;
};

}  // namespace detail

/// A pool in which every request takes one block of the same size, so that nothing fragments. A
/// larger request is `out_of_memory`.
template <memory_access Access = memory_access::device>
class fixed_size_resource : public resource_handle<Access, detail::fixed_size_layer> {
 public:
  using resource_handle<Access, detail::fixed_size_layer>::resource_handle;

  /// Throws `std::invalid_argument` for a block size of zero.
  fixed_size_resource(basic_resource_ref<Access> upstream, fixed_size_options const& options)
      : fixed_size_resource{detail::fixed_size_layer::make(upstream.share(), options)} {}
  fixed_size_resource(basic_resource_ref<Access> upstream, std::size_t block_size)
      : fixed_size_resource{upstream, fixed_size_options{.block_size = block_size}} {}

  /// In bytes.
  [[nodiscard]] std::size_t block_size() const {
    return dynamic_cast<detail::fixed_size_layer const&>(*this->share()).block_size;
  }
};

template <resource Upstream, class Options = fixed_size_options>
fixed_size_resource(Upstream&&, Options) -> fixed_size_resource<access_of<Upstream>>;

}  // namespace millpond

#endif

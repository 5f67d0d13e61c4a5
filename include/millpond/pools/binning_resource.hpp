#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace millpond {

/// There is a `fixed_size_resource` for each power of two in this range: none if the most is zero.
struct binning_options {
  std::size_t min_size = 256;    ///< In bytes.
  std::size_t max_size = 1_MiB;  ///< In bytes.
};

namespace detail {

class binning_layer : public layer {
 public:
  using added_bins = std::vector<std::pair<std::size_t, layer_share>>;

  using layer::layer;
  /// Throws `std::invalid_argument` unless the range is good and the added sizes differ.
  static void check(binning_options const& options, added_bins const& added);
  [[nodiscard]] static layer_share make(layer_share const& upstream, binning_options const& options,
                                        added_bins const& added);
};

}  // namespace detail

/// Sends each request to the smallest bin that it fits, and one that fits none upstream.
template <memory_access Access = memory_access::device>
class binning_resource : public resource_handle<Access, detail::binning_layer> {
 public:
  using resource_handle<Access, detail::binning_layer>::resource_handle;

  /// Takes the place of a power of two of the same size.
  struct bin {
    std::size_t up_to;                    ///< The largest request that it takes.
    basic_resource_ref<Access> resource;  ///< Kept alive, if it is one of ours.
  };

  /// The bins never change, so that a block is always freed where it was allocated.
  explicit binning_resource(basic_resource_ref<Access> upstream,
                            binning_options const& options = {}, std::vector<bin> const& added = {})
      : binning_resource{detail::binning_layer::make(upstream.share(), options, shares_of(added))} {
  }

 private:
  static detail::binning_layer::added_bins shares_of(std::vector<bin> const& added) {
    detail::binning_layer::added_bins shares;
    for (bin const& each : added) shares.emplace_back(each.up_to, each.resource.share());
    return shares;
  }
};

template <resource Upstream>
binning_resource(Upstream&&, binning_options const& = {},
                 std::vector<typename binning_resource<access_of<Upstream>>::bin> const& = {})
    -> binning_resource<access_of<Upstream>>;

}  // namespace millpond

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace millpond {

/// The size of a `pool_resource`, and how it gets back unfenced memory.
struct pool_options {
  /// Reserved at construction. The pool needs none: it grows on demand.
  memory_amount initial_size{};
  /// The most that the pool reserves.
  std::optional<memory_amount> max_size{};
  /// Whether the pool may wait for the whole device to get back unfenced memory, in `trim` and when
  /// memory is short. Like `cudaFree`, that can deadlock with a kernel that waits for the host.
  bool device_fence = true;
  /// While the pool reserves more than this, it gives idle memory back. By default it keeps all but
  /// the last of a full device.
  std::optional<memory_amount> keep{};
};

namespace detail {

/// Marks a layer as a pool, for `find_layer`.
class pool_layer {};

/// Whether a pool on the current device is over `virtual` when it is given no upstream.
[[nodiscard]] bool pools_map_pages_by_default();

/// With no upstream, the pool is over the current device's default one.
[[nodiscard]] layer_share make_pool(layer_share upstream, pool_options const& options);

void set_pool_cap(layer& pool, std::optional<memory_amount> cap);
void reset_pool_peaks(layer& pool);
[[nodiscard]] std::vector<std::span<std::byte>> pool_idle_ranges(layer& pool);
[[nodiscard]] std::size_t pool_shortages(layer& pool);

}  // namespace detail

/// Keeps freed memory and hands it out again, in stream order. Over a `virtual_resource` it maps
/// and moves pages, and never fails for fragmentation; over any other upstream it divides chunks.
template <memory_access Access = memory_access::device>
class pool_resource : public resource_handle<Access, detail::pool_layer> {
 public:
  using resource_handle<Access, detail::pool_layer>::resource_handle;

  /// Over `virtual_resource`, or `cuda_resource` where mapped memory cannot be used.
  explicit pool_resource(pool_options const& options = {})
    requires(Access == memory_access::device)
      : pool_resource{detail::make_pool({}, options)} {}

  /// Throws `out_of_memory` if `upstream` cannot give the initial size.
  explicit pool_resource(basic_resource_ref<Access> upstream, pool_options const& options = {})
      : pool_resource{detail::make_pool(upstream.share(), options)} {}

  /// Lowers the cap below `max_size`, or with no value goes back to that. A pool that holds more is
  /// trimmed, and does not grow until it is under the cap.
  void set_cap(std::optional<memory_amount> cap) const {
    detail::set_pool_cap(*this->share(), cap);
  }
  /// Starts the peaks in `usage()` again from the present figures.
  void reset_peaks() const { detail::reset_pool_peaks(*this->share()); }

  /// What is reserved and not live, in no order. Some of it may be behind streams or graphs.
  [[nodiscard]] std::vector<std::span<std::byte>> idle_ranges() const {
    return detail::pool_idle_ranges(*this->share());
  }
  /// How many requests have found no room without a wait on the host, or have failed.
  [[nodiscard]] std::size_t shortages() const { return detail::pool_shortages(*this->share()); }
};

template <resource Upstream>
pool_resource(Upstream&&, pool_options const& = {}) -> pool_resource<access_of<Upstream>>;

}  // namespace millpond

#endif

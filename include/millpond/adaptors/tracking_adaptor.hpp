#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/diagnostics/leak_report.hpp>

#include <cstddef>
#include <vector>

namespace millpond {

/// What a `tracking_adaptor` records and reports.
struct tracking_options {
  bool stacks = false;  ///< Keep the call stack of each allocation.
  bool quiet = false;   ///< Do not report what is left at the end.
  /// From 1 to 255: what the process exits with, in place of 0, once a leak has been reported.
  int exit_status = 0;
};

namespace detail {

class tracking_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  [[nodiscard]] virtual std::vector<tracked_allocation> outstanding() = 0;
  [[nodiscard]] virtual std::size_t outstanding_bytes() = 0;
};

[[nodiscard]] layer_share make_tracking_layer(layer_share upstream, tracking_options options);

}  // namespace detail

/// Keeps each block that has not been freed. What is left when the adaptor is destroyed, or when
/// the process exits, is reported as a leak.
template <memory_access Access = memory_access::device>
class tracking_adaptor : public resource_handle<Access, detail::tracking_layer> {
 public:
  using resource_handle<Access, detail::tracking_layer>::resource_handle;

  /// It knows only the blocks that are allocated through it.
  explicit tracking_adaptor(basic_resource_ref<Access> upstream, tracking_options options = {})
      : tracking_adaptor{detail::make_tracking_layer(upstream.share(), options)} {}

  /// In order of address, the exempt ones included.
  [[nodiscard]] std::vector<tracked_allocation> outstanding() const {
    return this->state().outstanding();
  }
  /// Their requested bytes.
  [[nodiscard]] std::size_t outstanding_bytes() const { return this->state().outstanding_bytes(); }
  /// Those that are not exempt, grouped.
  [[nodiscard]] leak_report leaks() const { return leak_report{outstanding()}; }
};

template <class Upstream>
tracking_adaptor(Upstream&&, tracking_options = {}) -> tracking_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

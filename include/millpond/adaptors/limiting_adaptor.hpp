#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>

namespace millpond {
namespace detail {

class limiting_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream, memory_amount limit);

  [[nodiscard]] virtual std::size_t limit() const = 0;
  virtual void set_limit(memory_amount limit) = 0;
  [[nodiscard]] virtual std::size_t used() const = 0;
  [[nodiscard]] virtual layer_share reserve(std::size_t bytes) = 0;
};

}  // namespace detail

/// Throws `out_of_memory` rather than let the requested bytes that are live pass a limit.
template <memory_access Access = memory_access::device>
class limiting_adaptor : public resource_handle<Access, detail::limiting_layer> {
 public:
  using resource_handle<Access, detail::limiting_layer>::resource_handle;

  /// A percentage is of the device's total memory.
  limiting_adaptor(basic_resource_ref<Access> upstream, memory_amount limit)
      : limiting_adaptor{detail::limiting_layer::make(upstream.share(), limit)} {}

  /// In bytes.
  [[nodiscard]] std::size_t limit() const { return this->state().limit(); }
  /// Below what is in use, it refuses every request until enough is freed.
  void set_limit(memory_amount limit) const { this->state().set_limit(limit); }
  /// Live blocks and reservations.
  [[nodiscard]] std::size_t used() const { return this->state().used(); }

  /// Holds `bytes` of the budget for a task, or throws `out_of_memory`. The result draws on that
  /// alone, over the same upstream, and its `set_limit` takes or returns the difference. With its
  /// last copy the budget comes back, less any block still live, which this adaptor then frees.
  [[nodiscard]] limiting_adaptor reserve(std::size_t bytes) const {
    return limiting_adaptor{this->state().reserve(bytes)};
  }
};

template <resource Upstream>
limiting_adaptor(Upstream&&, memory_amount) -> limiting_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

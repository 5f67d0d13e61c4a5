#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>

namespace millpond {
namespace detail {

class failing_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;

  [[nodiscard]] virtual std::size_t attempts() const noexcept = 0;
  [[nodiscard]] virtual bool has_failed() const noexcept = 0;
};

[[nodiscard]] layer_share make_failing_layer(layer_share upstream, std::size_t nth);

}  // namespace detail

/// Throws `out_of_memory` for its `nth` allocation, counting from one over all threads, and passes
/// on every other. Zero fails none.
template <memory_access Access = memory_access::device>
class failing_adaptor : public resource_handle<Access, detail::failing_layer> {
 public:
  using resource_handle<Access, detail::failing_layer>::resource_handle;

  /// Counts from its own first allocation.
  failing_adaptor(basic_resource_ref<Access> upstream, std::size_t nth)
      : failing_adaptor{detail::make_failing_layer(upstream.share(), nth)} {}

  /// The allocations asked for so far, the failed one included.
  [[nodiscard]] std::size_t attempts() const noexcept { return this->state().attempts(); }
  /// Whether the `nth` has come.
  [[nodiscard]] bool has_failed() const noexcept { return this->state().has_failed(); }
};

template <class Upstream>
failing_adaptor(Upstream&&, std::size_t) -> failing_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

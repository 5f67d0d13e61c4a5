#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/adaptor_layer.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <functional>
#include <utility>

namespace millpond {

/// Returns whether to try the request again. The stream of a synchronous call `is_none()`.
using failure_callback = std::function<bool(std::size_t bytes, stream_ref stream)>;

namespace detail {

class failure_callback_layer : public adaptor_layer {
 public:
  using adaptor_layer::adaptor_layer;
  [[nodiscard]] static layer_share make(layer_share upstream, failure_callback callback);
};

}  // namespace detail

/// Calls a function whenever its upstream is out of memory. The function runs on the thread that
/// failed, with no lock held, so several threads may be in it at once. It may allocate and free; a
/// request of its own that fails throws at once.
template <memory_access Access = memory_access::device>
class failure_callback_adaptor : public resource_handle<Access, detail::failure_callback_layer> {
 public:
  using resource_handle<Access, detail::failure_callback_layer>::resource_handle;

  /// Keeps `callback` for as long as any share of the adaptor lives.
  failure_callback_adaptor(basic_resource_ref<Access> upstream, failure_callback callback)
      : failure_callback_adaptor{
            detail::failure_callback_layer::make(upstream.share(), std::move(callback))} {}
};

template <resource Upstream>
failure_callback_adaptor(Upstream&&, failure_callback)
    -> failure_callback_adaptor<access_of<Upstream>>;

}  // namespace millpond

#endif

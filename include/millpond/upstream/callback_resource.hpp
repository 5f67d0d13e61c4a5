#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <functional>
#include <utility>

namespace millpond {

/// Takes the stream, the size and the alignment. It returns null or throws if there is no room.
using allocate_function = std::function<void*(stream_ref, std::size_t, std::size_t)>;
/// Takes the stream, the block, the size and the alignment. What it throws is reported.
using deallocate_function = std::function<void(stream_ref, void*, std::size_t, std::size_t)>;

namespace detail {

class callback_layer : public layer {
 public:
  using layer::layer;

  [[nodiscard]] static layer_share make(allocate_function allocate, deallocate_function deallocate,
                                        int device, memory_access access);
};

}  // namespace detail

/// A resource made of two functions, which any thread may call. They always get a real stream: for
/// the synchronous calls, one of the library's own.
template <memory_access Access = memory_access::device>
class callback_resource : public resource_handle<Access, detail::callback_layer> {
  using base = resource_handle<Access, detail::callback_layer>;

 public:
  using base::base;

  /// With `any_device`, it may be installed for any.
  callback_resource(allocate_function allocate, deallocate_function deallocate,
                    int device = any_device)
      : base{detail::callback_layer::make(std::move(allocate), std::move(deallocate), device,
                                          Access)} {}
};

}  // namespace millpond

#endif

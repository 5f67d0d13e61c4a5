#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

namespace millpond {
namespace detail {

class host_layer : public layer {
 public:
  using layer::layer;
};

}  // namespace detail

/// Pageable host memory, tied to no device. A free on a stream waits on the host for that stream;
/// the synchronous calls need no GPU. All are equal.
class host_resource : public resource_handle<memory_access::host, detail::host_layer> {
 public:
  using resource_handle::resource_handle;

  host_resource();
};

}  // namespace millpond

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/stream_allocator.hpp>

#include <cstddef>
#include <vector>

namespace millpond {

/// By default it draws on `default_pinned_resource()`.
template <class T>
using pinned_allocator = stream_allocator<T, memory_access::host_device>;

/// An `std::vector` in memory that the device reaches too, for the host side of copies. It frees
/// in order on its stream, so it may be dropped while a copy on that stream is pending.
template <class T>
class pinned_vector : public std::vector<T, pinned_allocator<T>> {
  using base = std::vector<T, pinned_allocator<T>>;

 public:
  using base::base;
  using base::operator=;

  pinned_vector() = default;
  /// As a standard vector's, with the stream that it frees on. The host may write it at once.
  pinned_vector(std::size_t size, stream_ref stream,
                host_device_resource_ref const& resource = default_pinned_resource())
      : base(size, pinned_allocator<T>{stream, resource}) {}
  pinned_vector(std::size_t size, T const& value, stream_ref stream,
                host_device_resource_ref const& resource = default_pinned_resource())
      : base(size, value, pinned_allocator<T>{stream, resource}) {}

  /// Its allocator's.
  [[nodiscard]] stream_ref stream() const noexcept { return this->get_allocator().stream(); }
  [[nodiscard]] any_host_device_resource memory_resource() const {
    return this->get_allocator().memory_resource();
  }
};

}  // namespace millpond

#endif

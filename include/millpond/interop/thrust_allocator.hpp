#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/stream_allocator.hpp>

#include <thrust/device_ptr.h>
#include <thrust/device_reference.h>

#include <cstddef>
#include <type_traits>

namespace millpond {

/// `stream_allocator` with Thrust's pointers.
template <class T>
class thrust_allocator {
 public:
  /// As Thrust asks of an allocator.
  using value_type = T;
  using pointer = thrust::device_ptr<T>;
  using const_pointer = thrust::device_ptr<T const>;
  using reference = thrust::device_reference<T>;
  using const_reference = thrust::device_reference<T const>;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  template <class Other>
  struct rebind {
    using other = thrust_allocator<Other>;  ///< For another element type.
  };

  /// On the default stream and the current device's resource, unless given others.
  template <detail::default_stream Default = detail::compiled_default_stream>
  thrust_allocator() : thrust_allocator{detail::handle_of(Default)} {}
  explicit thrust_allocator(stream_ref stream,
                            resource_ref const& resource = detail::current_device_ref())
      : allocator_{stream, resource} {}
  /// With the same stream and stack.
  template <class Other>
  thrust_allocator(thrust_allocator<Other> const& other) noexcept : allocator_{other.allocator_} {}

  /// In order on the allocator's stream.
  [[nodiscard]] pointer allocate(size_type count) const {
    return pointer{allocator_.allocate(count)};
  }
  void deallocate(pointer block, size_type count) const noexcept {
    allocator_.deallocate(block.get(), count);
  }

  /// What it was made with.
  [[nodiscard]] stream_ref stream() const noexcept { return allocator_.stream(); }
  [[nodiscard]] any_resource memory_resource() const { return allocator_.memory_resource(); }

  /// Equal if their resources are, whatever their streams.
  template <class Other>
  [[nodiscard]] bool operator==(thrust_allocator<Other> const& other) const noexcept {
    return allocator_ == other.allocator_;
  }

 private:
  template <class>
  friend class thrust_allocator;

  stream_allocator<T> allocator_;
};

}  // namespace millpond

#endif

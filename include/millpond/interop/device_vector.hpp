#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/interop/thrust_allocator.hpp>

#include <thrust/device_vector.h>

#include <cstddef>

namespace millpond {
namespace detail {

/// Thrust's vector fills and copies on the default stream, and waits for that. So a new block must
/// have no earlier work pending on the allocator's stream.
template <class T>
class vector_allocator : public thrust_allocator<T> {
 public:
  template <class Other>
  struct rebind {
    using other = vector_allocator<Other>;
  };

  using thrust_allocator<T>::thrust_allocator;
  template <default_stream Default = compiled_default_stream>
  vector_allocator() : thrust_allocator<T>{handle_of(Default)} {}
  vector_allocator(thrust_allocator<T> const& allocator) noexcept
      : thrust_allocator<T>{allocator} {}

  [[nodiscard]] thrust::device_ptr<T> allocate(std::size_t count) const {
    thrust::device_ptr<T> const block = thrust_allocator<T>::allocate(count);
    try {
      work_queue const queue{this->stream(), any_device};
      if (!queue.stream().is_legacy() && !queue.is_capturing()) queue.synchronize();
    } catch (...) {
      this->deallocate(block, count);
      throw;
    }
    return block;
  }
};

}  // namespace detail

/// Thrust's vector, which takes a `thrust_allocator` on any stream and frees in order on that. Its
/// own members run on the default stream, so each allocation waits for the allocator's.
template <class T>
using device_vector = thrust::device_vector<T, detail::vector_allocator<T>>;

}  // namespace millpond

#endif

#pragma once

#include <millpond/interop/thrust_allocator.hpp>

#include <thrust/device_vector.h>

namespace millpond {

/// Thrust's vector over our allocator. Its own members run on the default stream, so give its
/// allocator that stream or a blocking one.
template <class T>
using device_vector = thrust::device_vector<T, thrust_allocator<T>>;

}  // namespace millpond

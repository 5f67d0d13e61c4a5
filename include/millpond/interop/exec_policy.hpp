#pragma once

#include <millpond/interop/thrust_allocator.hpp>

#include <thrust/system/cuda/execution_policy.h>

#include <utility>

namespace millpond {
namespace detail {

template <class Par>
using policy_on_stream =
    decltype(Par{}(std::declval<thrust_allocator<char>>()).on(std::declval<cudaStream_t>()));

template <class Par>
class basic_exec_policy : public policy_on_stream<Par> {
 public:
  explicit basic_exec_policy(stream_ref stream = {},
                             resource_ref resource = current_device_resource())
      : policy_on_stream<Par>{Par{}(thrust_allocator<char>{stream, resource}).on(stream.get())} {}
};

}  // namespace detail

/// Runs a Thrust algorithm on a stream, with its temporaries from a resource:
/// `exec_policy{stream, resource}`.
using exec_policy = detail::basic_exec_policy<decltype(thrust::cuda::par)>;
/// The same, but it waits for the stream only where an algorithm returns a value to the host.
using exec_policy_nosync = detail::basic_exec_policy<decltype(thrust::cuda::par_nosync)>;

}  // namespace millpond

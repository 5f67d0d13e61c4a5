#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/interop/thrust_allocator.hpp>

#include <thrust/system/cuda/execution_policy.h>

#include <utility>

namespace millpond {
namespace detail {

template <class Par>
using policy_on_stream =
    decltype(Par{}(std::declval<thrust_allocator<char>>()).on(std::declval<cudaStream_t>()));

}  // namespace detail

/// One of Thrust's CUDA policies, `Par`, with a stream and a resource for its temporaries.
template <class Par>
class basic_exec_policy : public detail::policy_on_stream<Par> {
 public:
  /// Keeps the resource and a `millpond::stream` alive.
  explicit basic_exec_policy(stream_ref stream = {},
                             resource_ref const& resource = detail::current_device_ref())
      : detail::policy_on_stream<Par>{
            Par{}(thrust_allocator<char>{stream, resource}).on(stream.get())} {}
};

/// Runs a Thrust algorithm on a stream, with its temporaries from a resource:
/// `exec_policy{stream, resource}`.
using exec_policy = basic_exec_policy<decltype(thrust::cuda::par)>;
/// The same, but it waits for the stream only where an algorithm returns a value to the host.
using exec_policy_nosync = basic_exec_policy<decltype(thrust::cuda::par_nosync)>;

}  // namespace millpond

#endif

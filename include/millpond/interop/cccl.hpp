#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>

#include <cuda/version>

#if CCCL_VERSION < 3001000
#error "millpond/interop/cccl.hpp needs CCCL 3.1 or later"
#endif

#include <cuda/memory_resource>

#include <cstddef>
#include <new>
#include <string>
#include <type_traits>

/// @file
/// With this header, our resources fit `cuda::mr::resource_ref` and `cuda::mr::any_resource`, and
/// so RMM and cuDF; and their resources tell ours who can reach their memory.

namespace millpond {

/// Tells CCCL that the device can reach the memory.
template <detail::our_resource Resource>
  requires(provides(Resource::access, memory_access::device))
constexpr void get_property(Resource const& /*resource*/,
                            cuda::mr::device_accessible /*property*/) noexcept {}

/// Tells CCCL that the host can reach the memory.
template <detail::our_resource Resource>
  requires(provides(Resource::access, memory_access::host))
constexpr void get_property(Resource const& /*resource*/,
                            cuda::mr::host_accessible /*property*/) noexcept {}

/// The access that a CCCL resource states with its properties.
template <class Resource>
  requires(!requires { Resource::access; } &&
           cuda::has_property<Resource, cuda::mr::host_accessible>)
struct resource_access<Resource>
    : std::integral_constant<memory_access,
                             cuda::has_property<Resource, cuda::mr::device_accessible>
                                 ? memory_access::host_device
                                 : memory_access::host> {};

/// A copy of a CCCL or RMM resource, or of a reference to one, as one of ours: what is built on it
/// keeps it alive.
template <cuda::mr::resource Resource>
[[nodiscard]] basic_any_resource<access_of<Resource>> from_cccl(Resource const& resource) {
  return share<Resource>(resource);
}

}  // namespace millpond

#endif

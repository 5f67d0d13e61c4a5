#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

namespace millpond {

/// Whether the kernels of `device` could be given access to the memory of `owner`.
[[nodiscard]] bool can_access_peer(int device, int owner);

/// Lets the kernels of `device` use all the memory of `owner`, now and later. Unlike
/// `cudaDeviceEnablePeerAccess`, it covers mapped pages and `async_resource`'s pools too, and may
/// be called again. Throws `cuda_error` if the hardware does not allow it.
void enable_peer_access(int device, int owner);

namespace detail {

/// For a framework that calls `cudaDeviceEnablePeerAccess` itself, unseen: opens the memory that
/// this does not reach to every device that can be a peer of `owner`. It starts CUDA on none of
/// them.
void open_pages_to_peers(int owner);

}  // namespace detail
}  // namespace millpond

#endif

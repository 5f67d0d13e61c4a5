#pragma once

#include <millpond/core/errors.hpp>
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

/// With this header, our resources fit `cuda::mr::resource_ref` and `cuda::mr::any_resource`, and
/// so RMM and cuDF; and their resources tell ours who can reach their memory.
namespace millpond {

template <detail::our_resource Resource>
  requires(provides(Resource::access, memory_access::device))
constexpr void get_property(Resource const& /*resource*/,
                            cuda::mr::device_accessible /*property*/) noexcept {}

template <detail::our_resource Resource>
  requires(provides(Resource::access, memory_access::host))
constexpr void get_property(Resource const& /*resource*/,
                            cuda::mr::host_accessible /*property*/) noexcept {}

template <class Resource>
  requires(!requires { Resource::access; } &&
           cuda::has_property<Resource, cuda::mr::host_accessible>)
struct resource_access<Resource>
    : std::integral_constant<memory_access,
                             cuda::has_property<Resource, cuda::mr::device_accessible>
                                 ? memory_access::host_device
                                 : memory_access::host> {};

namespace detail {

template <class Resource>
class cccl_resource {
 public:
  static constexpr memory_access access = access_of<Resource>;

  explicit cccl_resource(Resource const& resource) : resource_{resource} {}

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) {
    return with_our_error(bytes, [&] { return resource_.allocate(stream, bytes, alignment); });
  }
  void* allocate_sync(std::size_t bytes, std::size_t alignment) {
    return with_our_error(bytes, [&] { return resource_.allocate_sync(bytes, alignment); });
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment) {
    resource_.deallocate(stream, block, bytes, alignment);
  }
  void deallocate_sync(void* block, std::size_t bytes, std::size_t alignment) {
    resource_.deallocate_sync(block, bytes, alignment);
  }
  [[nodiscard]] std::string describe() const { return readable_name(typeid(Resource)); }

 private:
  template <class Allocate>
  void* with_our_error(std::size_t bytes, Allocate allocate) const {
    try {
      return allocate();
    } catch (out_of_memory const&) {
      throw;
    } catch (std::bad_alloc const& error) {
      throw out_of_memory{{.stack = describe(), .requested = bytes, .cause = error.what()}};
    }
  }

  Resource resource_;
};

}  // namespace detail

/// A copy of a CCCL or RMM resource, or of a reference to one, as one of ours: what is built on it
/// keeps it alive, and its `std::bad_alloc` becomes the `out_of_memory` that our layers act on.
template <cuda::mr::resource Resource>
[[nodiscard]] basic_any_resource<access_of<Resource>> from_cccl(Resource const& resource) {
  return share<detail::cccl_resource<Resource>>(resource);
}

}  // namespace millpond

// A resource of RMM's, compiled against the installed release.

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/layer.hpp>

#include <rmm/error.hpp>
#include <rmm/resource_ref.hpp>

#include <cstddef>
#include <map>
#include <optional>

namespace millpond::python {

/// `source` is the bindings' `installed_resource`, which is never destroyed.
struct rmm_resource {
  detail::layer* source;

  /// RMM's failure callback, and so cuDF's spilling, acts only on RMM's own error.
  [[nodiscard]] void* allocate_on(stream_ref stream, std::size_t bytes,
                                  std::size_t alignment) const {
    try {
      return source->allocate(stream, bytes, alignment);
    } catch (out_of_memory const& error) {
      throw rmm::out_of_memory{error.what()};
    }
  }

  [[nodiscard]] void* allocate(cuda::stream_ref stream, std::size_t bytes,
                               std::size_t alignment) const {
    return allocate_on(stream.get(), bytes, alignment);
  }
  void deallocate(cuda::stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) const noexcept {
    source->deallocate(stream.get(), block, bytes, alignment);
  }

  [[nodiscard]] void* allocate_sync(std::size_t bytes, std::size_t alignment) const {
    return allocate_on(stream_ref::none(), bytes, alignment);
  }
  /// RMM's own resources wait for the legacy stream here, and programs count on that.
  void deallocate_sync(void* block, std::size_t bytes, std::size_t alignment) const noexcept {
    if (block == nullptr) return;
    source->deallocate(stream_ref::legacy(), block, bytes, alignment);
    detail::attempt([] { stream_ref::legacy().synchronize(); });
  }

  bool operator==(rmm_resource const&) const = default;
  friend constexpr void get_property(rmm_resource const& /*resource*/,
                                     cuda::mr::device_accessible /*property*/) noexcept {}
};

/// What `rmm.mr.DeviceMemoryResource` adds to a Python object, as its public declaration has it.
struct python_resource_fields {
  void* cython_methods;
  std::optional<std::optional<rmm::device_async_resource_ref>> c_ref;
};

}  // namespace millpond::python

/// Points a new `DeviceMemoryResource` at `source`. Returns false, and changes nothing, if its
/// fields are not of the size that is expected. The caller holds the GIL.
extern "C" [[gnu::visibility("default")]] bool millpond_rmm_attach(
    millpond::python::python_resource_fields* fields, std::size_t size_of_fields,
    millpond::detail::layer* source) {
  using millpond::python::rmm_resource;
  // Never freed: RMM's references to these outlive every module.
  static auto& resources = *new std::map<millpond::detail::layer*, rmm_resource>;
  if (size_of_fields != sizeof *fields) return false;
  fields->c_ref.emplace(resources.try_emplace(source, rmm_resource{source}).first->second);
  return true;
}

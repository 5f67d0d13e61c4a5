#include "driver/driver.hpp"

#include <millpond/config/device_resource.hpp>
#include <millpond/containers/detail/memory_source.hpp>
#include <millpond/core/attempt.hpp>
#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>

#include <stdexcept>

namespace millpond::detail {
namespace {

int device_for(layer const& resource, stream_ref stream) {
  if (resource.device() != any_device) return resource.device();
  return stream.known() != nullptr ? stream.known()->device : active_driver().current_device();
}

}  // namespace

void throw_size_overflow(std::size_t count, std::size_t element_bytes) {
  throw std::invalid_argument{
      absl::StrCat("a size of ", count, " times ", element_bytes, " overflows: is it negative?")};
}

memory_source::memory_source(stream_ref stream, layer_share resource)
    : resource_{std::move(resource)},
      stream_{stream},
      queue_{stream, device_for(*resource_, stream)} {}

void memory_source::bind() {
  if (resource_) return;
  layer_share taken = resource();
  queue_.set_device(device_for(*taken, queue_.stream()));
  resource_ = std::move(taken);
}

layer_share memory_source::resource() const {
  return resource_ ? layer_share::brief(*resource_) : current_device_share();
}

// Only a default stream, or a resource that is tied to no device, depends on the current one.
template <class Call>
auto memory_source::on_own_device(stream_ref stream, Call call) const {
  if ((stream.is_default() || resource_->device() == any_device) &&
      active_driver().current_device() != queue_.device()) [[unlikely]] {
    scoped_device const own{queue_.device()};
    return call();
  }
  return call();
}

void* memory_source::allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const {
  return on_own_device(stream,
                       [&] { return resource_ref{*resource_}.allocate(stream, bytes, alignment); });
}

void memory_source::deallocate(stream_ref stream, void* block, std::size_t bytes,
                               std::size_t alignment) const noexcept {
  attempt({.report = "freeing a container's memory"}, [&] {
    on_own_device(stream,
                  [&] { resource_ref{*resource_}.deallocate(stream, block, bytes, alignment); });
  });
}

void* memory_source::grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                          std::size_t alignment) const {
  if (new_bytes > max_request) return nullptr;
  return on_own_device(stream, [&] {
    call_watcher* const watcher = active_call_watcher;
    return watcher != nullptr
               ? watcher->grow(*resource_, stream, block, bytes, new_bytes, alignment)
               : resource_->grow(stream, block, bytes, new_bytes, alignment);
  });
}

}  // namespace millpond::detail

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/device_uvector.hpp>

#include <cstddef>

namespace millpond {

/// One value on a device, in order on a stream. A member that is given no stream uses the scalar's.
/// One that was moved from has no value: reading or setting it is an `std::out_of_range`.
template <class T>
class device_scalar {
 public:
  /// As a standard container's.
  using value_type = T;
  using size_type = std::size_t;
  using reference = T&;
  using const_reference = T const&;
  using pointer = T*;
  using const_pointer = T const*;

  /// Uninitialised.
  explicit device_scalar(stream_ref stream,
                         resource_ref const& resource = detail::current_device_ref())
      : storage_{1, stream, resource} {}
  /// Sets the value in order on `stream`. It may be a temporary.
  explicit device_scalar(T const& value, stream_ref stream,
                         resource_ref const& resource = detail::current_device_ref())
      : device_scalar{stream, resource} {
    set_value_async(value);
  }
  /// Copies in order on both scalars' streams.
  device_scalar(device_scalar const& other, stream_ref stream,
                resource_ref const& resource = detail::current_device_ref())
      : storage_{other.storage_, stream, resource} {}

  /// Waits for the stream.
  [[nodiscard]] T value(stream_ref stream = stream_ref::none()) const {
    return storage_.front_element(stream);
  }
  /// `value` may be a temporary, in a capture too.
  void set_value_async(T const& value, stream_ref stream = stream_ref::none()) {
    storage_.set_element_async(0, value, stream);
  }
  /// Sets every byte to zero, in order on the stream.
  void set_value_to_zero_async(stream_ref stream = stream_ref::none()) {
    storage_.set_element_to_zero_async(0, stream);
  }

  /// A device pointer.
  [[nodiscard]] T* data() noexcept { return storage_.data(); }
  [[nodiscard]] T const* data() const noexcept { return storage_.data(); }
  /// Always one.
  [[nodiscard]] constexpr size_type size() const noexcept { return 1; }

  /// Where the memory will be freed.
  [[nodiscard]] stream_ref stream() const noexcept { return storage_.stream(); }
  /// Does not synchronise: the caller has ordered `stream` after every use.
  void set_stream(stream_ref stream) noexcept { storage_.set_stream(stream); }
  /// A share of the stack that it allocated from.
  [[nodiscard]] any_resource memory_resource() const { return storage_.memory_resource(); }

 private:
  device_uvector<T> storage_;
};

}  // namespace millpond

#endif

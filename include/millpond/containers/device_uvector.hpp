#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/reverse_pointer.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/containers/view_owner.hpp>

#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace millpond {

/// Uninitialised elements on a device, in order on a stream. It is a contiguous range, and so
/// converts to `cuda::std::span`.
///
/// A member that is given no stream uses the vector's. `reserve`, `resize` and `shrink_to_fit`
/// move the vector to the one that they are given; with any other member the caller orders the
/// two, as for a kernel.
template <class T>
class device_uvector : public view_owner<device_uvector<T>, T, 1> {
  static_assert(std::is_trivially_copyable_v<T>, "device_array holds other types");

 public:
  /// As a standard container's.
  using value_type = T;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using const_reference = T const&;
  using pointer = T*;
  using const_pointer = T const*;
  using iterator = T*;
  using const_iterator = T const*;
  using reverse_iterator = detail::reverse_pointer<T>;
  using const_reverse_iterator = detail::reverse_pointer<T const>;

  /// Empty, on the default stream. It takes its device and resource at its first allocation.
  template <detail::default_stream Default = detail::compiled_default_stream>
  device_uvector() noexcept
      : storage_{detail::memory_source{detail::handle_of(Default)}, detail::alignment_for<T>} {}
  /// With no resource, on the current device's.
  explicit device_uvector(size_type size, stream_ref stream)
      : storage_{bytes_for(size), detail::alignment_for<T>, stream} {}
  explicit device_uvector(size_type size, stream_ref stream, resource_ref const& resource)
      : storage_{bytes_for(size), detail::alignment_for<T>, stream, resource} {}
  /// Copies in order on both vectors' streams.
  explicit device_uvector(device_uvector const& other, stream_ref stream,
                          resource_ref const& resource = detail::current_device_ref())
      : storage_{other.storage_, stream, resource} {}

  /// A device pointer. `index` is checked only by `assert`.
  [[nodiscard]] T* element_ptr(size_type index) noexcept {
    assert(index < size());
    return data() + index;
  }
  [[nodiscard]] T const* element_ptr(size_type index) const noexcept {
    assert(index < size());
    return data() + index;
  }

  /// Waits for the stream. A bad index, or an empty vector, is an `std::out_of_range`.
  [[nodiscard]] T element(size_type index, stream_ref stream = stream_ref::none()) const {
    detail::bytes_of<T> value;
    detail::download_value(queue(stream), &value, checked(index), sizeof(T));
    return std::bit_cast<T>(value);
  }
  [[nodiscard]] T front_element(stream_ref stream = stream_ref::none()) const {
    return element(0, stream);
  }
  [[nodiscard]] T back_element(stream_ref stream = stream_ref::none()) const {
    return element(empty() ? 0 : size() - 1, stream);
  }

  /// `value` may be a temporary, in a capture too. A bad index is an `std::out_of_range`.
  void set_element_async(size_type index, T const& value, stream_ref stream = stream_ref::none()) {
    detail::upload_value(queue(stream), checked(index), &value, sizeof(T));
  }
  /// As `set_element_async`, and then waits for the stream unless that is capturing.
  void set_element(size_type index, T const& value, stream_ref stream = stream_ref::none()) {
    set_element_async(index, value, stream);
    if (!queue(stream).is_capturing()) queue(stream).synchronize();
  }
  /// Sets every byte of the element to zero, in order on the stream.
  void set_element_to_zero_async(size_type index, stream_ref stream = stream_ref::none()) {
    detail::zero(queue(stream), detail::region::of(checked(index), sizeof(T)));
  }

  /// As `device_view`'s.
  void fill(T const& value, stream_ref stream = stream_ref::none()) { whole().fill(value, stream); }
  void zero(stream_ref stream = stream_ref::none()) { whole().zero(stream); }

  /// As `device_view`'s: on return the source may be reused, and the target can be read.
  void copy_from_host(T const* source, size_type count, stream_ref stream = stream_ref::none()) {
    whole().copy_from_host(source, count, stream);
  }
  void copy_from_host(std::span<T const> source, stream_ref stream = stream_ref::none()) {
    whole().copy_from_host(source, stream);
  }
  void copy_to_host(T* target, size_type count, stream_ref stream = stream_ref::none()) const {
    whole().copy_to_host(target, count, stream);
  }
  void copy_to_host(std::span<T> target, stream_ref stream = stream_ref::none()) const {
    whole().copy_to_host(target, stream);
  }

  /// As `device_view`'s: the host memory is borrowed until the stream gets there.
  void copy_from_host_async(T const* source, size_type count,
                            stream_ref stream = stream_ref::none()) {
    whole().copy_from_host_async(source, count, stream);
  }
  void copy_from_host_async(std::span<T const> source, stream_ref stream = stream_ref::none()) {
    whole().copy_from_host_async(source, stream);
  }
  template <class Allocator>
  void copy_from_host_async(std::vector<T, Allocator>&&, stream_ref = stream_ref::none()) = delete;
  void copy_to_host_async(T* target, size_type count,
                          stream_ref stream = stream_ref::none()) const {
    whole().copy_to_host_async(target, count, stream);
  }
  void copy_to_host_async(std::span<T> target, stream_ref stream = stream_ref::none()) const {
    whole().copy_to_host_async(target, stream);
  }

  /// Waits for the stream.
  [[nodiscard]] std::vector<T> to_host(stream_ref stream = stream_ref::none()) const {
    return whole().to_host(stream);
  }

  /// As `device_buffer`'s, in elements.
  void reserve(size_type new_capacity, stream_ref stream = stream_ref::none()) {
    storage_.reserve(bytes_for(new_capacity), stream);
  }
  void resize(size_type new_size, stream_ref stream = stream_ref::none()) {
    storage_.resize(bytes_for(new_size), stream);
  }
  void shrink_to_fit(stream_ref stream = stream_ref::none()) { storage_.shrink_to_fit(stream); }
  void reset() noexcept { storage_.reset(); }
  /// Hands over the storage, and leaves the vector as a move does.
  device_buffer release() noexcept { return std::move(storage_); }

  /// A device pointer, null while the capacity is zero.
  [[nodiscard]] T* data() noexcept { return static_cast<T*>(storage_.data()); }
  [[nodiscard]] T const* data() const noexcept { return static_cast<T const*>(storage_.data()); }
  [[nodiscard]] T* get() noexcept { return data(); }
  [[nodiscard]] T const* get() const noexcept { return data(); }
  /// Whether it holds memory.
  explicit operator bool() const noexcept { return data() != nullptr; }

  /// For kernels and Thrust: the host must not dereference them.
  [[nodiscard]] iterator begin() noexcept { return data(); }
  [[nodiscard]] iterator end() noexcept { return data() + size(); }
  [[nodiscard]] const_iterator begin() const noexcept { return data(); }
  [[nodiscard]] const_iterator end() const noexcept { return data() + size(); }
  [[nodiscard]] const_iterator cbegin() const noexcept { return begin(); }
  [[nodiscard]] const_iterator cend() const noexcept { return end(); }
  [[nodiscard]] reverse_iterator rbegin() noexcept { return reverse_iterator{end()}; }
  [[nodiscard]] reverse_iterator rend() noexcept { return reverse_iterator{begin()}; }
  [[nodiscard]] const_reverse_iterator rbegin() const noexcept { return crbegin(); }
  [[nodiscard]] const_reverse_iterator rend() const noexcept { return crend(); }
  [[nodiscard]] const_reverse_iterator crbegin() const noexcept {
    return const_reverse_iterator{end()};
  }
  [[nodiscard]] const_reverse_iterator crend() const noexcept {
    return const_reverse_iterator{begin()};
  }

  /// Sizes are in elements, but for `size_bytes`.
  [[nodiscard]] size_type size() const noexcept { return storage_.size() / sizeof(T); }
  [[nodiscard]] std::int64_t ssize() const noexcept { return static_cast<std::int64_t>(size()); }
  [[nodiscard]] size_type size_bytes() const noexcept { return storage_.size(); }
  [[nodiscard]] size_type capacity() const noexcept { return storage_.capacity() / sizeof(T); }
  [[nodiscard]] bool is_empty() const noexcept { return storage_.is_empty(); }
  [[nodiscard]] bool empty() const noexcept { return storage_.is_empty(); }

  /// Where the memory will be freed.
  [[nodiscard]] stream_ref stream() const noexcept { return storage_.stream(); }
  /// Does not synchronise: the caller has ordered `stream` after every use.
  void set_stream(stream_ref stream) noexcept { storage_.set_stream(stream); }
  /// A share of the stack that it allocates from.
  [[nodiscard]] any_resource memory_resource() const { return storage_.memory_resource(); }

 private:
  friend view_owner<device_uvector, T, 1>;

  [[nodiscard]] static size_type bytes_for(size_type count) {
    return detail::checked_product(count, sizeof(T));
  }
  [[nodiscard]] detail::work_queue queue(stream_ref given) const noexcept {
    return storage_.source().queue().on(given);
  }
  [[nodiscard]] device_view<T> whole() const noexcept {
    return device_view<T>{detail::region::of(data(), size_bytes()), storage_.source().queue()};
  }
  [[nodiscard]] T* checked(size_type index) const {
    if (index >= size()) detail::throw_bad_index(index, size());
    return const_cast<T*>(data()) + index;
  }

  device_buffer storage_;
};

}  // namespace millpond

#endif

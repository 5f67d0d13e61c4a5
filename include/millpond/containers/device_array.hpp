#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/array_storage.hpp>
#include <millpond/containers/view_owner.hpp>

#include <cstddef>
#include <new>
#include <type_traits>
#include <vector>

namespace millpond {

/// Initialised elements on a device, with value semantics. With a rank of 2 or 3 its rows are
/// pitched, and a resize keeps the overlap. In CUDA source, `T` may have device constructors,
/// copies and a destructor; between the host and the device it is copied as bytes.
///
/// An array that was given a stream works in order on it, and waits only where the host reads. One
/// that was given none waits until each change is done, so that a kernel on any stream may follow.
/// A change that is given a stream moves the array to it, after the work on the one before, and
/// does not wait.
template <class T, std::size_t Rank = 1>
class device_array : public view_owner<device_array<T, Rank>, T, Rank> {
 public:
  /// As a standard container's.
  using value_type = T;
  using size_type = std::size_t;
  /// A size or an offset: a number with a rank of 1, else an `extent`.
  using shape_type = shape<Rank>;
  /// What it copies from.
  using const_view_type = device_view<T const, Rank>;

  /// It takes its device and resource at its first allocation.
  device_array() noexcept : device_array{detail::memory_source{stream_ref::none()}} {}

  /// Value-initialised elements, or copies of `value`.
  explicit device_array(shape_type size, stream_ref stream = stream_ref::none(),
                        resource_ref const& resource = detail::current_device_ref())
      : device_array{detail::memory_source{stream, resource.brief_share()}} {
    resize(size);
  }
  explicit device_array(shape_type size, T const& value, stream_ref stream = stream_ref::none(),
                        resource_ref const& resource = detail::current_device_ref())
      : device_array{detail::memory_source{stream, resource.brief_share()}} {
    resize(size, value);
  }

  /// With no stream, the copy has the view's.
  device_array(const_view_type const& source, stream_ref stream = stream_ref::none(),
               resource_ref const& resource = detail::current_device_ref())
      : device_array{detail::memory_source{
            stream.is_none() && !source.queue().waits() ? source.stream() : stream,
            resource.brief_share()}} {
    copy_from(source);
  }
  template <class Mutable>
    requires std::same_as<Mutable, T>
  device_array(device_view<Mutable, Rank> const& source) : device_array{source.as_const()} {}

  /// Copies from the host. The source may be reused on return.
  template <class Allocator = std::allocator<T>>
    requires(Rank == 1)
  device_array(std::vector<T, Allocator> const& source, stream_ref stream = stream_ref::none(),
               resource_ref const& resource = detail::current_device_ref())
      : device_array{detail::memory_source{stream, resource.brief_share()}} {
    copy_from(source);
  }

  /// A copy has the stream and the resource of its original. An array that is assigned a copy
  /// keeps its own, and the copy is in order on both streams.
  device_array(device_array const&)
    requires std::is_copy_constructible_v<T>
  = default;
  device_array& operator=(device_array const&)
    requires std::is_copy_constructible_v<T>
  = default;
  /// Leaves the source empty.
  device_array(device_array&&) noexcept = default;
  device_array& operator=(device_array&&) noexcept = default;
  ~device_array() = default;

  /// As `copy_from`.
  template <class Element>
    requires std::same_as<Element const, T const>
  device_array& operator=(device_view<Element, Rank> const& source) {
    copy_from(source);
    return *this;
  }
  template <class Allocator = std::allocator<T>>
    requires(Rank == 1)
  device_array& operator=(std::vector<T, Allocator> const& source) {
    copy_from(source);
    return *this;
  }

  /// Resizes this array to the view's extent. The view may be of this array.
  void copy_from(const_view_type const& source, stream_ref stream = stream_ref::none()) {
    storage_.assign(on_device(source), stream);
  }
  /// With a rank of 2 or 3 the extent stays, and another size is an `std::out_of_range`.
  template <class Allocator = std::allocator<T>>
  void copy_from(std::vector<T, Allocator> const& source, stream_ref stream = stream_ref::none()) {
    with_elements(source, [&](T const* first) {
      if constexpr (Rank == 1) {
        storage_.assign(on_host(first, source.size()), stream);
      } else {
        for_change(stream).copy_from_host(first, source.size());
      }
    });
  }
  /// Resizes `target`. A vector can be read on return.
  void copy_to(device_array& target, stream_ref stream = stream_ref::none()) const {
    target.copy_from(whole(), stream);
  }
  template <class Allocator>
  void copy_to(std::vector<T, Allocator>& target, stream_ref stream = stream_ref::none()) const {
    if constexpr (std::same_as<T, bool>) {
      std::vector<bool> const flags = to_host(stream);
      target.assign(flags.begin(), flags.end());
    } else {
      target.resize(size());
      copy_to(target.data(), stream);
    }
  }
  /// `target` has room for `size()` elements.
  void copy_to(T* target, stream_ref stream = stream_ref::none()) const {
    for_read(stream).copy_to(target);
  }
  /// Packed, row after row. Waits for the stream.
  [[nodiscard]] std::vector<T> to_host(stream_ref stream = stream_ref::none()) const {
    return for_read(stream).to_host();
  }

  /// New elements are value-initialised, or copies of `value`.
  void resize(shape_type new_size, stream_ref stream = stream_ref::none()) {
    static_assert(std::is_default_constructible_v<T>);
    if constexpr (detail::is_initialised_by_fill<T>) {
      detail::bytes_of<T> room{};
      resize(new_size, *::new (&room) T(), stream);
    } else {
      storage_.resize(detail::to_box<Rank>(new_size), nullptr, stream);
    }
  }
  void resize(shape_type new_size, T const& value, stream_ref stream = stream_ref::none()) {
    static_assert(std::is_trivially_copyable_v<T> || std::is_copy_constructible_v<T>);
    storage_.resize(detail::to_box<Rank>(new_size), &value, stream);
  }
  /// As a standard vector's, in each dimension.
  void reserve(shape_type new_capacity, stream_ref stream = stream_ref::none()) {
    storage_.reserve(detail::to_box<Rank>(new_capacity), stream);
  }
  void clear(stream_ref stream = stream_ref::none()) { storage_.clear(stream); }
  void shrink_to_fit(stream_ref stream = stream_ref::none()) { storage_.shrink_to_fit(stream); }
  /// Assigns `value`, which may be a temporary, to every element.
  void fill(T const& value, stream_ref stream = stream_ref::none()) {
    for_change(stream).fill(value);
  }

  /// At least doubles the capacity when it is used up. A view may be of this array.
  void append(T const& value, stream_ref stream = stream_ref::none())
    requires(Rank == 1)
  {
    storage_.append(on_host(&value, 1), stream);
  }
  void append(const_view_type const& source, stream_ref stream = stream_ref::none())
    requires(Rank == 1)
  {
    storage_.append(on_device(source), stream);
  }
  template <class Allocator>
    requires(Rank == 1)
  void append(std::vector<T, Allocator> const& source, stream_ref stream = stream_ref::none()) {
    with_elements(source,
                  [&](T const* first) { storage_.append(on_host(first, source.size()), stream); });
  }

  /// Device pointers, valid until the array reallocates.
  [[nodiscard]] T* data() noexcept { return whole().data(); }
  [[nodiscard]] T const* data() const noexcept { return whole().data(); }
  [[nodiscard]] auto begin() noexcept
    requires(Rank == 1)
  {
    return data();
  }
  [[nodiscard]] auto begin() const noexcept
    requires(Rank == 1)
  {
    return data();
  }
  [[nodiscard]] auto end() noexcept
    requires(Rank == 1)
  {
    return data() + size();
  }
  [[nodiscard]] auto end() const noexcept
    requires(Rank == 1)
  {
    return data() + size();
  }

  /// Of the elements in all dimensions.
  [[nodiscard]] size_type size() const noexcept { return storage_.size().count(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  /// The size in each dimension.
  [[nodiscard]] millpond::extent<Rank> extent() const noexcept {
    return detail::to_shape<Rank>(storage_.size());
  }
  /// With several rows, its width is the pitch in elements.
  [[nodiscard]] shape_type capacity() const noexcept {
    return detail::to_shape<Rank>(storage_.capacity());
  }
  /// From one row to the next, and from one slice to the next.
  [[nodiscard]] size_type pitch_bytes() const noexcept { return whole().pitch_bytes(); }
  [[nodiscard]] size_type slice_pitch_bytes() const noexcept { return whole().slice_pitch_bytes(); }

  /// The legacy stream if it was never given one.
  [[nodiscard]] stream_ref stream() const noexcept { return storage_.buffer().stream(); }
  /// Moves the array to `stream`, after the work on the one before, as if it had been made there.
  void set_stream(stream_ref stream) { storage_.set_stream(stream); }
  /// A share of the stack that it allocates from.
  [[nodiscard]] any_resource memory_resource() const { return storage_.buffer().memory_resource(); }

 private:
  friend view_owner<device_array, T, Rank>;

  explicit device_array(detail::memory_source source) noexcept
      : storage_{detail::element_type_of<T>, Rank, std::move(source)} {}

  [[nodiscard]] device_view<T, Rank> on(detail::work_queue const& queue) const noexcept {
    return device_view<T, Rank>{storage_.elements(), queue};
  }
  [[nodiscard]] device_view<T, Rank> whole() const noexcept { return on(storage_.queue()); }
  [[nodiscard]] auto for_change(stream_ref stream) { return on(storage_.begin_change(stream)); }
  [[nodiscard]] auto for_read(stream_ref stream) const { return on(storage_.begin_read(stream)); }

  [[nodiscard]] static detail::element_source on_device(const_view_type const& source) noexcept {
    static_assert(std::is_trivially_copyable_v<T> || std::is_copy_constructible_v<T>);
    return {source.bytes(), &source.queue()};
  }
  [[nodiscard]] static detail::element_source on_host(T const* first, size_type count) noexcept {
    static_assert(std::is_trivially_copyable_v<T> || std::is_copy_constructible_v<T>);
    return {detail::region::of(first, count * sizeof(T))};
  }
  template <class Allocator, class Use>
  static void with_elements(std::vector<T, Allocator> const& source, Use use) {
    if constexpr (std::same_as<T, bool>) {
      std::vector<unsigned char> const flags(source.begin(), source.end());
      use(reinterpret_cast<bool const*>(flags.data()));
    } else {
      use(source.data());
    }
  }

  detail::array_storage storage_;
};

/// An array with pitched rows.
template <class T>
using device_array_2d = device_array<T, 2>;
template <class T>
using device_array_3d = device_array<T, 3>;

}  // namespace millpond

#endif

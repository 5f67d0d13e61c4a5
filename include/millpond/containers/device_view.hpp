#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/element_type_of.hpp>
#include <millpond/containers/detail/transfer.hpp>
#include <millpond/containers/device_viewer.hpp>
#include <millpond/containers/extent.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

namespace millpond {
namespace detail {

/// `cuda::std::mdspan` or `std::mdspan` with `layout_stride`, known without its header.
template <class Mdspan, class T, std::size_t Rank>
concept strided_mdspan = requires(typename Mdspan::mapping_type mapping) {
  mapping.strides();
  requires Mdspan::rank() == Rank;
  requires std::is_convertible_v<T(*)[], typename Mdspan::element_type(*)[]>;
};

}  // namespace detail

/// Elements in device memory that something else owns, with their owner's stream. `T` is const in a
/// view that only reads. It is for host code, and lasts until the owner reallocates or changes its
/// stream.
///
/// A member that is given a stream uses it instead of the owner's, and the caller orders the two,
/// as for a kernel.
template <class T, std::size_t Rank = 1>
class device_view {
 public:
  /// As a standard span's.
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using size_type = std::size_t;
  /// A size or an offset: a number with a rank of 1, else an `extent`.
  using shape_type = shape<Rank>;
  /// A view of the same elements that only reads.
  using const_view = device_view<T const, Rank>;

  device_view() = default;

  /// Over any device memory. With no stream, each change waits until it is done.
  device_view(T* data, size_type size, stream_ref stream = stream_ref::none())
    requires(Rank == 1)
      : device_view{detail::region::of(data, detail::checked_product(size, sizeof(T))),
                    {stream, any_device}} {}
  device_view(T* data, shape_type sizes, size_type pitch_bytes,
              stream_ref stream = stream_ref::none())
    requires(Rank > 1)
      : device_view{detail::pitched_region(data, detail::to_box(sizes), sizeof(T), pitch_bytes),
                    {stream, any_device}} {}
  /// For the owners.
  explicit device_view(detail::region const& bytes, detail::work_queue const& queue) noexcept
      : bytes_{bytes}, queue_{queue} {}

  /// The same elements, only to read.
  template <class Mutable>
    requires std::same_as<Mutable const, T>
  device_view(device_view<Mutable, Rank> const& other) noexcept
      : device_view{other.bytes(), other.queue()} {}
  [[nodiscard]] const_view as_const() const noexcept { return *this; }

  /// To `cuda::std::mdspan` or `std::mdspan`, with `layout_stride`.
  template <detail::strided_mdspan<T, Rank> Mdspan>
  operator Mdspan() const {
    using mapping = typename Mdspan::mapping_type;
    decltype(mapping{}.strides()) sizes{};
    auto strides = sizes;
    size_type const pitches[] = {bytes_.slice_pitch, bytes_.row_pitch, sizeof(T)};
    for (size_type axis = 0; axis < Rank; ++axis) {
      sizes[axis] = extent()[axis];
      strides[axis] = empty() ? 1 : detail::stride_of(pitches[3 - Rank + axis], sizeof(T));
    }
    return Mdspan{data(), mapping{typename Mdspan::extents_type{sizes}, strides}};
  }

  /// A device pointer.
  [[nodiscard]] T* data() const noexcept { return reinterpret_cast<T*>(bytes_.data); }
  /// Of the elements in all dimensions, without the padding of rows.
  [[nodiscard]] size_type size() const noexcept { return bytes_.bytes() / sizeof(T); }
  [[nodiscard]] size_type size_bytes() const noexcept { return bytes_.bytes(); }
  [[nodiscard]] bool empty() const noexcept { return size_bytes() == 0; }
  /// The size in each dimension.
  [[nodiscard]] millpond::extent<Rank> extent() const noexcept {
    return detail::to_shape<Rank>(detail::extent_of(bytes_, sizeof(T)));
  }
  /// From one row to the next, and from one slice to the next.
  [[nodiscard]] size_type pitch_bytes() const noexcept { return bytes_.row_pitch; }
  [[nodiscard]] size_type slice_pitch_bytes() const noexcept { return bytes_.slice_pitch; }
  /// The owner's.
  [[nodiscard]] stream_ref stream() const noexcept { return queue_.stream(); }

  /// For kernels and Thrust: the host must not dereference them.
  [[nodiscard]] T* begin() const noexcept
    requires(Rank == 1)
  {
    return data();
  }
  [[nodiscard]] T* end() const noexcept
    requires(Rank == 1)
  {
    return data() + size();
  }

  /// A bad range, an offset past the end included, is an `std::out_of_range`.
  [[nodiscard]] device_view subview(shape_type offset) const { return part(offset, nullptr); }
  [[nodiscard]] device_view subview(shape_type offset, shape_type count) const {
    detail::box const sizes = detail::to_box<Rank>(count);
    return part(offset, &sizes);
  }

  /// What a kernel takes. A checked one prints `name` with a bad index.
  template <bool Checked = detail::compiled_checks>
  [[nodiscard]] basic_viewer<T, Rank, Checked> viewer(char const* name = nullptr) const noexcept {
    return basic_viewer<T, Rank, Checked>{data(), extent(), bytes_.row_pitch, bytes_.slice_pitch}
        .name(name);
  }
  template <bool Checked = detail::compiled_checks>
  [[nodiscard]] basic_viewer<T const, Rank, Checked> cviewer(
      char const* name = nullptr) const noexcept {
    return viewer<Checked>(name);
  }

  /// Assigns `value`, which may be a temporary, to every element.
  void fill(value_type const& value, stream_ref stream = stream_ref::none()) const {
    change(stream, [&](detail::work_queue const& queue) {
      detail::run(detail::assigned_type<value_type>(), queue,
                  {detail::element_op::assign_value, bytes_, {}, &value});
    });
  }
  /// Sets every byte to zero.
  void zero(stream_ref stream = stream_ref::none()) const {
    static_assert(std::is_trivially_copyable_v<T>);
    change(stream, [&](detail::work_queue const& queue) { detail::zero(queue, bytes_); });
  }

  /// In order on both owners' streams. The views may overlap, and must have the same extent.
  void copy_from(const_view const& source, stream_ref stream = stream_ref::none()) const {
    change(stream, [&](detail::work_queue const& queue) {
      queue.follow(queue_);
      assign(queue, bytes_, {source.bytes(), &source.queue()});
      queue.hand_back(queue_);
    });
  }
  void copy_to(device_view<value_type, Rank> const& target,
               stream_ref stream = stream_ref::none()) const {
    target.copy_from(*this, stream);
  }
  /// All of the view, from or to the host.
  void copy_from(value_type const* source, stream_ref stream = stream_ref::none()) const {
    copy_from_host(source, size(), stream);
  }
  void copy_to(value_type* target, stream_ref stream = stream_ref::none()) const {
    copy_to_host(target, size(), stream);
  }

  /// Copies the first `count` elements, or as many as the span has; more than `size()` is an
  /// `std::out_of_range`, and so is fewer if there are several rows. On return the source may be
  /// reused, and the target can be read.
  void copy_from_host(value_type const* source, size_type count,
                      stream_ref stream = stream_ref::none()) const {
    change(stream, [&](detail::work_queue const& queue) {
      detail::region const to = first(count);
      assign(queue, to, {to.packed_at(source)});
    });
  }
  void copy_from_host(std::span<value_type const> source,
                      stream_ref stream = stream_ref::none()) const {
    copy_from_host(source.data(), source.size(), stream);
  }
  void copy_to_host(value_type* target, size_type count,
                    stream_ref stream = stream_ref::none()) const {
    detail::download(queue_.on(stream), target, first(count));
  }
  void copy_to_host(std::span<value_type> target, stream_ref stream = stream_ref::none()) const {
    copy_to_host(target.data(), target.size(), stream);
  }

  /// As the calls without `_async`, but borrows the host memory until the stream gets there, and
  /// in a graph on each launch. The copy overlaps with other work if that memory is pinned.
  void copy_from_host_async(value_type const* source, size_type count,
                            stream_ref stream = stream_ref::none()) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>);
    detail::region const to = first(count);
    detail::copy_async(queue_.on(stream), to, to.packed_at(source));
  }
  void copy_to_host_async(value_type* target, size_type count,
                          stream_ref stream = stream_ref::none()) const {
    detail::region const from = first(count);
    detail::copy_async(queue_.on(stream), from.packed_at(target), from);
  }
  void copy_from_host_async(std::span<value_type const> source,
                            stream_ref stream = stream_ref::none()) const {
    copy_from_host_async(source.data(), source.size(), stream);
  }
  void copy_to_host_async(std::span<value_type> target,
                          stream_ref stream = stream_ref::none()) const {
    copy_to_host_async(target.data(), target.size(), stream);
  }
  template <class Allocator>
  void copy_from_host_async(std::vector<value_type, Allocator>&&,
                            stream_ref = stream_ref::none()) const = delete;

  /// Packed, row after row. Waits for the stream.
  [[nodiscard]] std::vector<value_type> to_host(stream_ref stream = stream_ref::none()) const {
    if constexpr (std::same_as<value_type, bool>) {
      auto const flags = device_view<unsigned char, Rank>{bytes_, queue_}.to_host(stream);
      return {flags.begin(), flags.end()};
    } else {
      std::vector<value_type> host = blank_vector(size());
      copy_to_host(host, stream);
      return host;
    }
  }

  /// For the owners.
  [[nodiscard]] detail::region const& bytes() const noexcept { return bytes_; }
  [[nodiscard]] detail::work_queue const& queue() const noexcept { return queue_; }

 private:
  [[nodiscard]] device_view part(shape_type offset, detail::box const* count) const {
    return device_view{detail::part_of(bytes_, sizeof(T), detail::to_box<Rank>(offset, 0), count),
                       queue_};
  }
  [[nodiscard]] detail::region first(size_type count) const {
    return detail::host_copy_part(bytes_, sizeof(T), count);
  }

  template <class Work>
  void change(stream_ref stream, Work work) const {
    static_assert(!std::is_const_v<T>, "this view only reads");
    detail::work_queue const queue = queue_.on(stream);
    work(queue);
    if (!empty()) queue.finish();
  }
  static void assign(detail::work_queue const& queue, detail::region const& to,
                     detail::element_source const& from) {
    detail::copy_elements(detail::assigned_type<value_type>(), detail::element_op::assign, queue,
                          to, from);
  }
  [[nodiscard]] static std::vector<value_type> blank_vector(size_type size) {
    if constexpr (std::is_default_constructible_v<value_type>) {
      return std::vector<value_type>(size);
    } else {
      return std::vector<value_type>(size, std::bit_cast<value_type>(detail::bytes_of<T>{}));
    }
  }

  detail::region bytes_;
  detail::work_queue queue_{stream_ref::none(), any_device};
};

/// A view of pitched rows.
template <class T>
using device_view_2d = device_view<T, 2>;
template <class T>
using device_view_3d = device_view<T, 3>;

}  // namespace millpond

#endif

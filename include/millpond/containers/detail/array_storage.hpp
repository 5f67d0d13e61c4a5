#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/elements.hpp>
#include <millpond/containers/device_buffer.hpp>

#include <cstddef>

namespace millpond::detail {

/// The rows of an array with several start on this boundary, which is a device's cache line.
inline constexpr std::size_t row_alignment = 128;

/// A `device_array` with its type and rank erased: live elements in a `device_buffer`.
///
/// A member that is given a stream moves the array to it, after the work on the one before.
class array_storage {
 public:
  /// Empty. It waits after each change if the source's queue does.
  array_storage(element_type const& type, std::size_t rank, memory_source source) noexcept;
  array_storage(array_storage const& other);
  array_storage(array_storage&& other) noexcept;
  array_storage& operator=(array_storage const& other);
  array_storage& operator=(array_storage&& other) noexcept;
  ~array_storage();

  /// New elements are copies of `value`, or are value-initialised by a kernel if that is null.
  void resize(box new_size, void const* value, stream_ref stream);
  void reserve(box new_capacity, stream_ref stream);
  void shrink_to_fit(stream_ref stream);
  void clear(stream_ref stream);
  void assign(element_source const& source, stream_ref stream);
  /// For rank 1.
  void append(element_source const& source, stream_ref stream);
  /// From now on it does not wait, unless `stream` is none.
  void set_stream(stream_ref stream);

  /// The queue of a call that changes the elements.
  [[nodiscard]] work_queue begin_change(stream_ref stream);
  /// The queue of a call that reads them and waits.
  [[nodiscard]] work_queue begin_read(stream_ref stream) const;

  [[nodiscard]] work_queue queue() const noexcept {
    return buffer_.source().queue().waiting(waits_);
  }
  [[nodiscard]] region elements() const noexcept { return part({}, size_); }
  [[nodiscard]] box size() const noexcept { return size_; }
  [[nodiscard]] box capacity() const noexcept { return capacity_; }
  [[nodiscard]] device_buffer const& buffer() const noexcept { return buffer_; }

 private:
  [[nodiscard]] box nothing() const noexcept;
  [[nodiscard]] box padded(box sizes) const;
  [[nodiscard]] std::size_t bytes_for(box capacity) const;
  [[nodiscard]] bool has_room_for(box sizes) const noexcept;
  [[nodiscard]] region part(box offset, box count) const noexcept;
  [[nodiscard]] array_storage empty_with_room(box capacity) const;

  void run_outside(box inner, box outer, element_op op, void const* value = nullptr) const;
  void reallocate(box new_capacity, box kept);
  void replace_with(array_storage&& fresh);
  void destroy_elements();
  void retire_elements() noexcept;
  void finish(work_queue const& change) const;

  element_type const* type_;
  std::size_t rank_;
  bool waits_;
  device_buffer buffer_;
  box size_ = nothing();
  box capacity_ = nothing();  // its width is the pitch, in elements
};

}  // namespace millpond::detail

#endif

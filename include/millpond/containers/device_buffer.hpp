#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/config/device_resource.hpp>
#include <millpond/containers/detail/memory_source.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace millpond {

/// Untyped, uninitialised bytes on a device, allocated and freed in order on a stream: the storage
/// of every container. It keeps its resource, and a `millpond::stream`, alive.
///
/// A member that is given no stream uses the buffer's. A call that fails leaves the contents.
class device_buffer {
 public:
  /// Empty, on the default stream. It takes its device and resource at its first allocation.
  template <detail::default_stream Default = detail::compiled_default_stream>
  device_buffer() noexcept : source_{detail::handle_of(Default)} {}

  /// With no resource, the current device's. A default argument would cost two atomic operations.
  explicit device_buffer(std::size_t size, stream_ref stream)
      : device_buffer{size, default_alignment, stream} {}
  explicit device_buffer(std::size_t size, stream_ref stream, resource_ref const& resource)
      : device_buffer{size, default_alignment, stream, resource} {}
  explicit device_buffer(std::size_t size, std::size_t alignment, stream_ref stream)
      : device_buffer{detail::current_device_share(), stream, size, alignment} {}
  explicit device_buffer(std::size_t size, std::size_t alignment, stream_ref stream,
                         resource_ref const& resource)
      : device_buffer{resource.brief_share(), stream, size, alignment} {}

  /// Pageable host memory may be reused on return. Device, pinned and managed memory is read in
  /// order on `stream`.
  device_buffer(void const* source, std::size_t size, stream_ref stream,
                resource_ref const& resource = detail::current_device_ref())
      : device_buffer{source, size, default_alignment, stream, resource} {}
  explicit device_buffer(void const* source, std::size_t size, std::size_t alignment,
                         stream_ref stream,
                         resource_ref const& resource = detail::current_device_ref());

  /// Copies the size, alignment and contents, in order on both buffers' streams.
  device_buffer(device_buffer const& other, stream_ref stream,
                resource_ref const& resource = detail::current_device_ref());

  /// For the other containers: an empty buffer.
  device_buffer(detail::memory_source source, std::size_t alignment) noexcept
      : source_{std::move(source)}, alignment_{alignment} {}

  device_buffer(device_buffer const&) = delete;
  device_buffer& operator=(device_buffer const&) = delete;
  /// Leaves `other` empty, on the legacy stream, to take a resource at its next allocation.
  device_buffer(device_buffer&& other) noexcept
      : source_{std::move(other.source_)},
        data_{std::exchange(other.data_, nullptr)},
        size_{std::exchange(other.size_, 0)},
        capacity_{std::exchange(other.capacity_, 0)},
        alignment_{other.alignment_} {}
  device_buffer& operator=(device_buffer&& other) noexcept;
  ~device_buffer() { reset(); }

  /// Makes `stream` the buffer's, after the work queued on the one before. Growth extends the
  /// block or moves its pages where the resource can, and copies where it cannot.
  void reserve(std::size_t new_capacity, stream_ref stream = stream_ref::none());
  void resize(std::size_t new_size, stream_ref stream = stream_ref::none());
  void shrink_to_fit(stream_ref stream = stream_ref::none());

  /// Frees the memory, and keeps the resource and the stream.
  void reset() noexcept {
    if (data_ != nullptr) replace_block(nullptr, 0);
    size_ = 0;
  }

  /// Null while the capacity is zero.
  [[nodiscard]] void* data() noexcept { return data_; }
  [[nodiscard]] void const* data() const noexcept { return data_; }
  /// Sizes are in bytes.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::int64_t ssize() const noexcept { return static_cast<std::int64_t>(size_); }
  [[nodiscard]] bool is_empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  /// Of every block that it allocates.
  [[nodiscard]] std::size_t alignment() const noexcept { return alignment_; }

  /// Where the memory will be freed. For another thread's per-thread stream, the legacy stream.
  [[nodiscard]] stream_ref stream() const noexcept { return source_.queue().stream(); }
  /// Does not synchronise: the caller has ordered `stream` after every use.
  void set_stream(stream_ref stream) noexcept { source_.set_stream(stream); }
  /// A share of the stack that it allocates from.
  [[nodiscard]] any_resource memory_resource() const { return any_resource{source_.resource()}; }

  /// For the other containers.
  [[nodiscard]] detail::memory_source const& source() const noexcept { return source_; }
  /// Makes `stream`, unless it is none, the buffer's, after the work queued on the one before.
  void continue_on(stream_ref stream);

 private:
  device_buffer(detail::layer_share resource, stream_ref stream, std::size_t size,
                std::size_t alignment);

  void copy_to_new_block(std::size_t new_capacity);
  void replace_block(void* block, std::size_t capacity) noexcept;

  detail::memory_source source_;
  void* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::size_t alignment_ = default_alignment;
};

}  // namespace millpond

#endif

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/units.hpp>
#include <millpond/ordering/stream.hpp>

#include <cstddef>
#include <utility>

namespace millpond::detail {

[[noreturn]] void throw_size_overflow(std::size_t count, std::size_t element_bytes);

/// The product, or `std::invalid_argument` if it overflows.
[[nodiscard]] inline std::size_t checked_product(std::size_t count, std::size_t element_bytes) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_bytes, &bytes)) [[unlikely]] {
    throw_size_overflow(count, element_bytes);
  }
  return bytes;
}

template <class T>
inline constexpr std::size_t alignment_for = alignof(T) > default_alignment ? alignof(T)
                                                                            : default_alignment;

/// Where a container or an allocator gets memory: a resource and a stream, both kept alive, and the
/// device that they are used on.
class memory_source {
 public:
  /// With no resource until `bind`.
  explicit memory_source(stream_ref stream) noexcept
      : stream_{stream}, queue_{stream, any_device} {}
  memory_source(stream_ref stream, layer_share resource);
  memory_source(memory_source const& other) noexcept
      : resource_{other.resource_ ? layer_share::brief(*other.resource_) : layer_share{}},
        stream_{other.stream_},
        queue_{other.queue_} {}
  /// Leaves `other` with no resource and no stream.
  memory_source(memory_source&& other) noexcept
      : resource_{std::move(other.resource_)},
        stream_{std::move(other.stream_)},
        queue_{std::exchange(other.queue_, {stream_ref::none(), any_device})} {}
  memory_source& operator=(memory_source other) noexcept {
    std::swap(resource_, other.resource_);
    std::swap(stream_, other.stream_);
    std::swap(queue_, other.queue_);
    return *this;
  }
  ~memory_source() = default;

  /// Takes the current device and its resource, unless it has a resource.
  void bind();
  /// The resource that it has, or would take now.
  [[nodiscard]] layer_share resource() const;

  [[nodiscard]] work_queue const& queue() const noexcept { return queue_; }
  /// Does not synchronise.
  void set_stream(stream_ref stream) noexcept {
    stream_ = stream_share{stream};
    queue_ = {stream, queue_.device()};
  }

  /// As a resource's calls, with the right device current. They need a resource.
  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) const;
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) const noexcept;
  [[nodiscard]] void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                           std::size_t alignment) const;

 private:
  template <class Call>
  auto on_own_device(stream_ref stream, Call call) const;

  layer_share resource_;
  stream_share stream_;
  work_queue queue_;
};

}  // namespace millpond::detail

#endif

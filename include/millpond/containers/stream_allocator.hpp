#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/config/device_resource.hpp>
#include <millpond/containers/detail/memory_source.hpp>
#include <millpond/core/resource_ref.hpp>

#include <cstddef>
#include <type_traits>

namespace millpond {

/// The current device's pool of pinned memory, made on first use: the default wherever the host
/// must reach the memory.
[[nodiscard]] any_host_device_resource default_pinned_resource();

namespace detail {

template <memory_access Access>
[[nodiscard]] auto default_resource() {
  if constexpr (Access == memory_access::device) {
    return current_device_ref();
  } else {
    return default_pinned_resource();
  }
}

}  // namespace detail

/// A standard allocator over any stack, in order on a stream. It keeps the stack and a
/// `millpond::stream` alive, and they propagate with the memory when a container is moved or
/// swapped.
template <class T, memory_access Access = memory_access::device>
class stream_allocator {
 public:
  /// As the standard asks of an allocator.
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  template <class Other>
  struct rebind {
    using other = stream_allocator<Other, Access>;  ///< Keeps the access.
  };

  /// On the default stream and the default resource, unless given others.
  template <detail::default_stream Default = detail::compiled_default_stream>
  stream_allocator() : stream_allocator{detail::handle_of(Default)} {}
  explicit stream_allocator(stream_ref stream, basic_resource_ref<Access> const& resource =
                                                   detail::default_resource<Access>())
      : source_{stream, resource.brief_share()} {}
  /// A copy has the same stream and stack. There is no move, as one that was moved from must work.
  template <class Other>
  stream_allocator(stream_allocator<Other, Access> const& other) noexcept
      : source_{other.source_} {}
  stream_allocator(stream_allocator const&) noexcept = default;
  stream_allocator& operator=(stream_allocator const&) noexcept = default;
  ~stream_allocator() = default;

  /// On the allocator's stream. If the host can reach the memory, it may write it at once.
  [[nodiscard]] T* allocate(std::size_t count) const {
    return allocate(count, Access == memory_access::device ? stream() : stream_ref::none());
  }
  void deallocate(T* block, std::size_t count) const noexcept {
    deallocate(block, count, stream());
  }

  /// In order on `on`, in place of the allocator's stream.
  [[nodiscard]] T* allocate(std::size_t count, stream_ref on) const {
    return static_cast<T*>(
        source_.allocate(on, detail::checked_product(count, sizeof(T)), detail::alignment_for<T>));
  }
  void deallocate(T* block, std::size_t count, stream_ref on) const noexcept {
    source_.deallocate(on, block, count * sizeof(T), detail::alignment_for<T>);
  }

  /// What it was made with.
  [[nodiscard]] stream_ref stream() const noexcept { return source_.queue().stream(); }
  [[nodiscard]] basic_any_resource<Access> memory_resource() const {
    return basic_any_resource<Access>{source_.resource()};
  }

  /// Equal if their resources are, whatever their streams.
  template <class Other>
  [[nodiscard]] bool operator==(stream_allocator<Other, Access> const& other) const noexcept {
    return memory_resource() == other.memory_resource();
  }

 private:
  template <class, memory_access>
  friend class stream_allocator;

  detail::memory_source source_;
};

}  // namespace millpond

#endif

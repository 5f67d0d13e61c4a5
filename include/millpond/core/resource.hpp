#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/call_watcher.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/sleep.hpp>
#include <millpond/core/stream_ref.hpp>
#include <millpond/core/units.hpp>

#include <concepts>
#include <cstddef>
#include <string>
#include <type_traits>

namespace millpond {

/// All that a user's own resource needs. It may also have `allocate_sync` and `deallocate_sync`,
/// `record_use`, `trim`, `sleep` and `wake`, `usage`, `describe`, `device`, and `static constexpr
/// memory_access access`.
template <class Resource>
concept resource = requires(std::remove_cvref_t<Resource>& candidate, stream_ref stream,
                            void* block, std::size_t size) {
  { candidate.allocate(stream, size, size) } -> std::convertible_to<void*>;
  candidate.deallocate(stream, block, size, size);
};

/// Specialise this for a type that states its access in another way.
template <class Resource>
struct resource_access : std::integral_constant<memory_access, memory_access::device> {};

template <class Resource>
  requires std::same_as<decltype(Resource::access), memory_access const>
struct resource_access<Resource> : std::integral_constant<memory_access, Resource::access> {};

/// Who can reach a resource's memory: the device, unless its type says otherwise.
template <class Resource>
inline constexpr memory_access access_of = resource_access<std::remove_cvref_t<Resource>>::value;

namespace detail {

[[nodiscard]] constexpr bool is_ordinary_request(std::size_t bytes,
                                                 std::size_t alignment) noexcept {
  return bytes - 1 < max_request && alignment - 1 < max_alignment &&
         (alignment & (alignment - 1)) == 0;
}

/// Throws `std::invalid_argument` unless it is a power of two up to `max_alignment`.
void check_alignment(std::size_t alignment);
/// Throws for a bad alignment or an impossible size, and returns for zero bytes.
void refuse_unless_empty(layer const& stack, std::size_t bytes, std::size_t alignment);

template <class Resource>
concept our_resource = requires { typename std::remove_cvref_t<Resource>::is_millpond_resource; };
template <class Resource>
concept user_resource = !our_resource<Resource> && resource<Resource>;

}  // namespace detail

/// The calls of every resource and reference of ours. All are thread-safe.
template <class Self>
class resource_calls {
 public:
  using is_millpond_resource = void;

  /// The memory may be used in order on `stream`. Zero bytes give null and reach no layer. Throws
  /// `out_of_memory`, or `std::invalid_argument` for an alignment that is not supported.
  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes,
                               std::size_t alignment = default_alignment) const {
    if (!detail::is_ordinary_request(bytes, alignment)) [[unlikely]] {
      detail::refuse_unless_empty(*self().share(), bytes, alignment);
      return nullptr;
    }
    if (detail::call_watcher* const watcher = detail::active_call_watcher) [[unlikely]] {
      return watcher->allocate(*self().share(), stream, bytes, alignment);
    }
    return self().call([&](auto& target) { return target.allocate(stream, bytes, alignment); });
  }

  /// `stream` must be ordered after the allocation and every use, as for `cudaFreeAsync`. A free
  /// that matches no live block and size is reported and ignored.
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment = default_alignment) const noexcept {
    if (block == nullptr && bytes == 0) [[unlikely]] {
      return;
    }
    if (detail::call_watcher* const watcher = detail::active_call_watcher) [[unlikely]] {
      watcher->deallocate(*self().share(), stream, block, bytes, alignment);
      return;
    }
    self().call([&](auto& target) { target.deallocate(stream, block, bytes, alignment); });
  }

  /// The memory is ready at once, on any stream.
  [[nodiscard]] void* allocate_sync(std::size_t bytes,
                                    std::size_t alignment = default_alignment) const {
    return allocate(stream_ref::none(), bytes, alignment);
  }

  /// All work that uses the block must have finished.
  void deallocate_sync(void* block, std::size_t bytes,
                       std::size_t alignment = default_alignment) const noexcept {
    deallocate(stream_ref::none(), block, bytes, alignment);
  }

  /// Holds the block back, once freed, until `stream` has also done its work: the work queued up to
  /// the free on a `millpond::stream` or the legacy stream, and up to this call on any other.
  void record_use(void* block, stream_ref stream) const {
    if (block != nullptr) usable_here(*self().share()).record_use(block, stream);
  }

  /// Gives idle memory back, in every layer. Waits for the work that freed memory is behind.
  void trim() const { usable_here(*self().share()).trim(); }
  /// Waits for the device, saves the blocks of a tag, or all, to the host, and gives their pages
  /// back. Until `wake` they may be freed but not used, and a request is a `std::logic_error`.
  ///
  /// If it throws, nothing has changed: `out_of_memory` if the host is full, `std::logic_error` if
  /// the stack cannot sleep or another process has mapped a block, and `std::invalid_argument` for
  /// a name that no tag has.
  void sleep(tag_choice tag = std::nullopt, sleep_options options = {}) const {
    detail::sleep_stack(*self().share(), tag, options);
  }
  /// For all of the stack's memory.
  void sleep(sleep_options options) const { sleep(std::nullopt, options); }
  /// Puts the blocks back at the same addresses, ready for any stream. If the device or the cap has
  /// no room, it throws `out_of_memory` and they stay asleep.
  void wake(tag_choice tag = std::nullopt) const { detail::wake_stack(*self().share(), tag); }
  /// The figures of the outermost layer that keeps count.
  [[nodiscard]] memory_usage usage() const { return usable_here(*self().share()).usage(); }
  /// The stack as text, in the form that `make_resource` reads.
  [[nodiscard]] std::string describe() const { return self().share()->describe(); }
  /// The device that it belongs to, or `any_device`.
  [[nodiscard]] int device() const { return self().share()->device(); }

 private:
  friend Self;
  resource_calls() = default;

  // `Self` gives `share()`, and `call`, which applies a function to something with a layer's
  // `allocate` and `deallocate`.
  [[nodiscard]] Self const& self() const noexcept { return static_cast<Self const&>(*this); }
};

/// Equal resources can free each other's memory.
template <detail::our_resource Left, detail::our_resource Right>
[[nodiscard]] bool operator==(Left const& left, Right const& right) noexcept {
  return left.identity() == right.identity();
}

}  // namespace millpond

#endif

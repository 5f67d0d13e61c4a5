#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/find_layer.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/resource.hpp>
#include <millpond/core/resource_handle.hpp>
#include <millpond/core/user_layer.hpp>

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace millpond {

/// Refers to any resource whose memory provides `Access`. It keeps a temporary of ours alive. For a
/// named one it is valid while any share lives; a user's own object must outlive the reference and
/// whatever is built on it.
template <memory_access Access>
class basic_resource_ref : public resource_calls<basic_resource_ref<Access>> {
 public:
  static constexpr memory_access access = Access;  ///< Who can reach the memory.

  /// Takes no share, and copies nothing.
  template <memory_access Offered, class Layer>
    requires(provides(Offered, Access))
  basic_resource_ref(resource_handle<Offered, Layer> const& handle) noexcept
      : target_{handle.share().get()} {}

  /// Takes a share, as does each copy, since the temporary's may be the last.
  template <memory_access Offered, class Layer>
    requires(provides(Offered, Access))
  basic_resource_ref(resource_handle<Offered, Layer> const&& temporary) noexcept
      : basic_resource_ref{detail::layer_share::brief(*temporary.share())} {}

  /// A reference is never empty, so moving one copies it.
  basic_resource_ref(basic_resource_ref const& other) noexcept
      : target_{other.target_}, kept_{other.kept_again()} {}
  basic_resource_ref& operator=(basic_resource_ref const&) = default;
  ~basic_resource_ref() = default;

  /// From a reference that promises more.
  template <memory_access Offered>
    requires(Offered != Access && provides(Offered, Access))
  basic_resource_ref(basic_resource_ref<Offered> const& other) noexcept
      : target_{other.target_.ours, other.target_.object, other.target_.user},
        kept_{other.kept_again()} {}

  /// Borrows a user's own resource.
  template <detail::user_resource Resource>
    requires(!std::is_const_v<Resource> && provides(access_of<Resource>, Access))
  basic_resource_ref(Resource& user) noexcept
      : target_{nullptr, &user, &detail::user_calls_of<Resource>} {}

  /// Refuses a temporary of a user's own type.
  template <detail::user_resource Resource>
  basic_resource_ref(Resource const&&) = delete;  // it would dangle: use millpond::share<T>(...)

  /// `layer` provides `Access`.
  explicit basic_resource_ref(detail::layer& layer) noexcept : target_{&layer} {}
  /// Keeps the share, whose layer provides `Access`.
  explicit basic_resource_ref(detail::layer_share kept) noexcept
      : target_{kept.get()}, kept_{std::move(kept)} {}

  /// A share of one of our resources, or a new layer that borrows a user's.
  [[nodiscard]] detail::layer_share share() const {
    return target_.ours == nullptr ? target_.user->borrow(target_.object)
                                   : detail::layer_share{*target_.ours};
  }
  /// As `share`, for an owner that comes and goes on a hot path.
  [[nodiscard]] detail::layer_share brief_share() const {
    return target_.ours == nullptr ? share() : detail::layer_share::brief(*target_.ours);
  }
  /// The same for resources that are equal.
  [[nodiscard]] void const* identity() const noexcept {
    return target_.ours == nullptr ? target_.object : target_.ours->identity();
  }

 private:
  friend resource_calls<basic_resource_ref>;
  template <memory_access>
  friend class basic_resource_ref;

  struct target {
    detail::layer* ours = nullptr;  // null for a user's object, which the next two reach
    void* object = nullptr;
    detail::user_calls const* user = nullptr;

    [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes,
                                 std::size_t alignment) const {
      return ours != nullptr ? ours->allocate(stream, bytes, alignment)
                             : user->allocate(object, stream, bytes, alignment);
    }
    void deallocate(stream_ref stream, void* block, std::size_t bytes,
                    std::size_t alignment) const noexcept {
      ours != nullptr ? ours->deallocate(stream, block, bytes, alignment)
                      : user->deallocate(object, stream, block, bytes, alignment);
    }
  };

  template <class Function>
  decltype(auto) call(Function function) const {
    return function(target_);
  }

  [[nodiscard]] detail::layer_share kept_again() const noexcept {
    if (kept_) [[unlikely]] {
      return detail::layer_share::brief(*kept_);
    }
    return {};
  }

  target target_;
  detail::layer_share kept_;  // empty unless it was made from a temporary
};

/// A reference to a resource whose memory the device, the host, or both can reach.
using resource_ref = basic_resource_ref<memory_access::device>;
using host_resource_ref = basic_resource_ref<memory_access::host>;
using host_device_resource_ref = basic_resource_ref<memory_access::host_device>;

/// Owns a share of any resource of ours, or borrows a user's own.
template <memory_access Access>
class basic_any_resource : public resource_handle<Access> {
 public:
  using resource_handle<Access>::resource_handle;

  /// From whatever a reference can refer to.
  template <class Resource>
    requires(!std::same_as<std::remove_cvref_t<Resource>, basic_any_resource> &&
             std::convertible_to<Resource, basic_resource_ref<Access>>)
  basic_any_resource(Resource&& other)
      : resource_handle<Access>{basic_resource_ref<Access>{other}.share()} {}
};

/// A share of a resource whose memory the device, the host, or both can reach.
using any_resource = basic_any_resource<memory_access::device>;
using any_host_resource = basic_any_resource<memory_access::host>;
using any_host_device_resource = basic_any_resource<memory_access::host_device>;

/// A user's resource with shared ownership, like one of ours. `->` reaches the object.
template <resource Resource>
class shared_resource : public resource_handle<access_of<Resource>, detail::user_layer<Resource>> {
 public:
  using resource_handle<access_of<Resource>, detail::user_layer<Resource>>::resource_handle;

  /// The object that `share` made.
  Resource& operator*() const noexcept { return this->state().user(); }
  Resource* operator->() const noexcept { return &**this; }
};

/// Makes a `Resource` that the containers and adaptors built on it keep alive.
template <resource Resource, class... Args>
[[nodiscard]] shared_resource<Resource> share(Args&&... args) {
  return shared_resource<Resource>{detail::layer_share::make<detail::user_layer<Resource>>(
      std::in_place, std::forward<Args>(args)...)};
}

}  // namespace millpond

#endif

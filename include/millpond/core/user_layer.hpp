#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/attempt.hpp>
#include <millpond/core/device_wait.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/resource.hpp>

#include <cstddef>
#include <new>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace millpond::detail {

/// A stream of the library's own on a device (the current one for `any_device`), never captured.
[[nodiscard]] stream_ref service_stream(int device);
/// Waits for a service stream without disturbing a capture on another.
void finish_service_work(stream_ref stream);

[[nodiscard]] std::string readable_name(std::type_info const& type);
/// Throws the `std::bad_alloc` being handled as an `out_of_memory` of `owner`: another library's
/// resource has its own kind, and our layers act only on ours.
[[noreturn]] void rethrow_as_out_of_memory(layer const& owner, std::size_t bytes);

template <class Resource>
[[nodiscard]] int device_of_user(Resource& user) {
  if constexpr (requires { int{user.device()}; }) {
    return user.device();
  } else {
    return any_device;
  }
}

template <class Resource>
concept has_sync_calls = requires(Resource& user, void* block, std::size_t size) {
  user.allocate_sync(size, size);
  user.deallocate_sync(block, size, size);
};

template <class Resource>
[[nodiscard]] void* allocate_from_user(void* object, stream_ref stream, std::size_t bytes,
                                       std::size_t alignment) {
  auto& user = *static_cast<Resource*>(object);
  if (!stream.is_none()) return user.allocate(stream, bytes, alignment);
  if constexpr (has_sync_calls<Resource>) {
    return user.allocate_sync(bytes, alignment);
  } else {
    stream_ref const service = service_stream(device_of_user(user));
    void* const block = user.allocate(service, bytes, alignment);
    try {
      finish_service_work(service);
    } catch (...) {
      user.deallocate(service, block, bytes, alignment);
      throw;
    }
    return block;
  }
}

template <class Resource>
void deallocate_to_user(void* object, stream_ref stream, void* block, std::size_t bytes,
                        std::size_t alignment) noexcept {
  auto& user = *static_cast<Resource*>(object);
  attempt({.report = "freeing to a user's resource"}, [&] {
    if (is_detached(stream)) {  // which a user's resource would not understand
      wait_for_device(stream.known()->device);
      stream = stream_ref::none();
    }
    if (!stream.is_none()) {
      user.deallocate(stream, block, bytes, alignment);
    } else if constexpr (has_sync_calls<Resource>) {
      user.deallocate_sync(block, bytes, alignment);
    } else {
      user.deallocate(service_stream(device_of_user(user)), block, bytes, alignment);
    }
  });
}

/// A user's resource as a layer. `Held` is its type to own it, or a reference to borrow it.
template <class Held>
class user_layer final : public layer {
  using user_type = std::remove_reference_t<Held>;

 public:
  explicit user_layer(user_type& user)
    requires std::is_reference_v<Held>
      : layer{device_of_user(user), access_of<Held>}, user_{user} {}

  template <class... Args>
  explicit user_layer(std::in_place_t /*tag*/, Args&&... args)
      : layer{any_device, access_of<Held>}, user_(std::forward<Args>(args)...) {
    set_device(device_of_user(user_));
  }

  void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment) override {
    try {
      return allocate_from_user<user_type>(&user_, stream, bytes, alignment);
    } catch (std::bad_alloc const&) {
      rethrow_as_out_of_memory(*this, bytes);
    }
  }
  void deallocate(stream_ref stream, void* block, std::size_t bytes,
                  std::size_t alignment) noexcept override {
    deallocate_to_user<user_type>(&user_, stream, block, bytes, alignment);
  }
  void record_use(void* block, stream_ref stream) override {
    if constexpr (requires { user_.record_use(block, stream); }) {
      user_.record_use(block, stream);
    } else {
      layer::record_use(block, stream);
    }
  }
  void trim() override {
    if constexpr (requires { user_.trim(); }) user_.trim();
  }
  void prepare(sleep_transaction& change) override {
    if constexpr (requires(tag_choice tag) {
                    user_.sleep(tag, sleep_options{}), user_.wake(tag);
                  }) {
      prepare_user(
          change, &user_,
          [](void* user, tag_choice tag, sleep_options options) {
            static_cast<user_type*>(user)->sleep(tag, options);
          },
          [](void* user, tag_choice tag) { static_cast<user_type*>(user)->wake(tag); });
    } else {
      layer::prepare(change);
    }
  }
  memory_usage usage() override {
    if constexpr (requires { requires std::is_same_v<decltype(user_.usage()), memory_usage>; }) {
      return user_.usage();
    } else {
      return {};
    }
  }
  [[nodiscard]] std::string name() const override {
    if constexpr (requires { std::string{user_.describe()}; }) {
      return std::string{user_.describe()};
    } else {
      return readable_name(typeid(user_type));
    }
  }
  [[nodiscard]] void const* identity() const noexcept override { return &user_; }
  [[nodiscard]] bool is_borrowed() const noexcept override { return std::is_reference_v<Held>; }

  [[nodiscard]] user_type& user() noexcept { return user_; }

 private:
  Held user_;
};

/// How a `resource_ref` reaches a borrowed object with no layer, and so no host allocation.
struct user_calls {
  void* (*allocate)(void*, stream_ref, std::size_t, std::size_t);
  void (*deallocate)(void*, stream_ref, void*, std::size_t, std::size_t) noexcept;
  layer_share (*borrow)(void*);
};

template <class Resource>
inline constexpr user_calls user_calls_of{
    &allocate_from_user<Resource>, &deallocate_to_user<Resource>, [](void* object) {
      return layer_share::make<user_layer<Resource&>>(*static_cast<Resource*>(object));
    }};

}  // namespace millpond::detail

#endif

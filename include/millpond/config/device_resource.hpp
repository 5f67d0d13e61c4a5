#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/resource_ref.hpp>
#include <millpond/driver/device.hpp>

#include <type_traits>
#include <utility>

/// @file
/// The resource of each device, which containers use unless they are given another.
///
/// Until the program sets one, it is the stack in `MILLPOND_RESOURCE`, or "pool", made on first
/// use. The adaptors in `MILLPOND_ADAPTORS` wrap whichever is installed, once. All of this is
/// thread-safe, and works until the process ends.

namespace millpond {

/// A share of the stack in force, which stays valid if another thread replaces that.
[[nodiscard]] any_resource per_device_resource(int device);
[[nodiscard]] any_resource current_device_resource();

/// Keeps the stack alive, and returns the one before. One that was made for another device, or that
/// borrows a user's object, is an `std::invalid_argument`.
any_resource set_per_device_resource(int device, resource_ref replacement);
any_resource set_current_device_resource(resource_ref replacement);
/// A user's own resource is moved in.
template <detail::user_resource Resource>
any_resource set_per_device_resource(int device, Resource&& replacement) {
  static_assert(!std::is_lvalue_reference_v<Resource>,
                "a device owns its resource: make yours with millpond::share<T>(...), pass it with "
                "std::move, or lend it to a millpond::scoped_resource");
  return set_per_device_resource(
      device, share<std::remove_cvref_t<Resource>>(std::forward<Resource>(replacement)));
}
template <detail::user_resource Resource>
any_resource set_current_device_resource(Resource&& replacement) {
  return set_per_device_resource(current_device(), std::forward<Resource>(replacement));
}
/// Goes back to a new stack of the kind that the device started with. Returns the one before.
any_resource reset_per_device_resource(int device);
any_resource reset_current_device_resource();

/// `sleep` and `wake` on the resource of every device that has used or been given one. If either
/// throws, no device has changed.
void sleep_devices(tag_choice tag = std::nullopt, sleep_options options = {});
void wake_devices(tag_choice tag = std::nullopt);

namespace detail {
/// `current_device_resource()` as a share that a container can keep without taking another.
[[nodiscard]] layer_share current_device_share();
/// The same as a default argument.
[[nodiscard]] inline resource_ref current_device_ref() {
  return resource_ref{current_device_share()};
}
}  // namespace detail

/// Installs a resource, for every thread, until the end of a scope. It may borrow a user's object.
class scoped_resource {
 public:
  /// For the current device, unless given another.
  explicit scoped_resource(resource_ref replacement);
  scoped_resource(int device, resource_ref replacement);
  scoped_resource(scoped_resource const&) = delete;
  scoped_resource& operator=(scoped_resource const&) = delete;
  ~scoped_resource();

 private:
  int device_;
  any_resource installed_;
  any_resource previous_;
};

}  // namespace millpond

#endif

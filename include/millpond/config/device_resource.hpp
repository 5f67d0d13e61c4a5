#pragma once

#include <millpond/core/resource_ref.hpp>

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

/// Returns the resource before. One made for another device is an `std::invalid_argument`.
any_resource set_per_device_resource(int device, resource_ref replacement);
any_resource set_current_device_resource(resource_ref replacement);
/// Goes back to a new stack of the kind that the device started with. Returns the one before.
any_resource reset_per_device_resource(int device);
any_resource reset_current_device_resource();

namespace detail {
/// `current_device_resource()` as a share that a container can keep without taking another.
[[nodiscard]] layer_share current_device_share();
}  // namespace detail

/// Installs a resource, for every thread, until the end of a scope.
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
  any_resource previous_;
};

}  // namespace millpond

#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace millpond {

/// Chooses what the process runs on, in place of `MILLPOND_DEVICE`: "gpu", "simulated" or
/// "simulated(count=2, memory=16GiB)". Throws `std::invalid_argument` for other text, and
/// `std::logic_error` once something else is in use.
void select_device(std::string_view description);

/// Whether CUDA has a GPU to offer. Starts CUDA, but selects nothing.
[[nodiscard]] bool gpu_is_available() noexcept;
/// Whether the process runs on the simulated device.
[[nodiscard]] bool device_is_simulated();

/// Throws `cuda_error`, with the cause, if there is no usable GPU.
[[nodiscard]] int device_count();
/// The calling thread's, shared with `cudaGetDevice` and `cudaSetDevice`.
[[nodiscard]] int current_device();
/// For the calling thread. A number that names no device is an `std::invalid_argument`.
void set_current_device(int device);

/// In bytes, by the driver's count.
struct device_memory {
  std::size_t free = 0;   ///< What a pool holds idle is not free.
  std::size_t total = 0;  ///< What a percentage is of.
};

/// Of the current device, unless given another.
[[nodiscard]] device_memory available_device_memory(std::optional<int> device = std::nullopt);
[[nodiscard]] std::string device_name(std::optional<int> device = std::nullopt);

/// Makes a device current for a scope.
class scoped_device {
 public:
  /// For the calling thread.
  explicit scoped_device(int device);
  scoped_device(scoped_device const&) = delete;
  scoped_device& operator=(scoped_device const&) = delete;
  ~scoped_device();

 private:
  int previous_;
};

}  // namespace millpond

#endif

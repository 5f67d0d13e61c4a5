#pragma once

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
[[nodiscard]] bool device_is_simulated();

[[nodiscard]] int device_count();
/// The calling thread's, shared with `cudaGetDevice` and `cudaSetDevice`.
[[nodiscard]] int current_device();
void set_current_device(int device);

struct device_memory {
  std::size_t free = 0;
  std::size_t total = 0;
};

/// In these, the device is the current one if left out.
[[nodiscard]] device_memory available_device_memory(std::optional<int> device = std::nullopt);
[[nodiscard]] std::string device_name(std::optional<int> device = std::nullopt);

/// Makes a device current for a scope.
class scoped_device {
 public:
  explicit scoped_device(int device);
  scoped_device(scoped_device const&) = delete;
  scoped_device& operator=(scoped_device const&) = delete;
  ~scoped_device();

 private:
  int previous_;
};

}  // namespace millpond

#pragma once

#include "driver/driver.hpp"

#include <atomic>
#include <string_view>
#include <utility>
#include <vector>

namespace millpond::detail::simulated {

/// While it lasts, a call of the driver by this thread on any other stream is a fault, unless the
/// stream is then destroyed within the scope. A default stream means that of any device.
class stream_scope : non_copyable {
 public:
  explicit stream_scope(std::vector<cudaStream_t> allowed) noexcept;
  ~stream_scope();

  /// For the simulated driver. `call` is a literal.
  static void note_use(std::string_view call, cudaStream_t stream) {
    if (was_ever_opened) [[unlikely]]
      check_use(call, stream);
  }
  static void note_end(cudaStream_t stream);

 private:
  static void check_use(std::string_view call, cudaStream_t stream);

  static inline std::atomic<bool> was_ever_opened{false};  // saves the hot path a thread-local
  std::vector<cudaStream_t> allowed_;
  std::vector<std::pair<std::string_view, cudaStream_t>> forbidden_uses_;
  stream_scope* outer_;
};

}  // namespace millpond::detail::simulated

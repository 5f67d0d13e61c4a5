#pragma once

#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/adaptors/tracking_adaptor.hpp>

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <vector>

namespace millpond::run {

/// The program's own call, which the layers make in place of an upstream's. It returns the block
/// that it has allocated, if any, and throws if it fails to.
using real_call = absl::FunctionRef<void*()>;

/// The layers that the options ask for, for one place: `tracking | logging | limiting`, or some.
class place_layers {
 public:
  place_layers(int place, bool counts_towards_limit);

  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes, std::size_t alignment,
                               real_call call) const;
  void deallocate(stream_ref stream, void* block, std::size_t bytes, std::size_t alignment,
                  real_call call) const noexcept;
  [[nodiscard]] void* grow(stream_ref stream, void* block, std::size_t bytes, std::size_t new_bytes,
                           std::size_t alignment, real_call call) const;

  /// What counts towards the limit. Zero if there is none.
  [[nodiscard]] std::size_t limited_bytes() const;
  /// Empty unless the run looks for leaks.
  [[nodiscard]] std::vector<tracked_allocation> outstanding() const;

 private:
  detail::layer_share top_;
  detail::limiting_layer* limiter_ = nullptr;
  detail::tracking_layer* tracker_ = nullptr;
};

}  // namespace millpond::run

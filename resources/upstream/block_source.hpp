#pragma once

#include "core/address.hpp"
#include "driver/driver.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/layer.hpp>
#include <millpond/core/units.hpp>

#include <cstddef>
#include <optional>

namespace millpond::detail {

/// Memory as its source gave it, which may be more than was asked for.
struct extent {
  address begin = 0;
  std::size_t bytes = 0;
  bool is_mapped = false;  ///< For a source that releases in two steps, either of which can fail.
};

/// Where an upstream's memory comes from, with no thought of streams.
class block_source : non_copyable {
 public:
  virtual ~block_source() = default;

  /// Holds `bytes` from its first address that is aligned. Empty if there is no room.
  [[nodiscard]] virtual std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) = 0;
  /// No work uses it any more. If this throws, it may be called again.
  virtual void release(extent& memory) = 0;
  /// Adds what the source knows of why it had no room.
  virtual void explain(shortage& facts) const = 0;

  // For a source that keeps memory of its own.

  virtual void trim() {}
  virtual void correct(memory_usage& /*counted*/) const {}
};

/// A source that can also work in order on a stream that is not capturing.
class ordered_source : public block_source {
 public:
  [[nodiscard]] virtual std::optional<extent> obtain_on(device_stream stream, std::size_t bytes,
                                                        std::size_t alignment) = 0;
  virtual void release_on(device_stream stream, extent const& memory) = 0;
};

/// Has `allocate(size)`, which aligns as CUDA does or gives null, serve any alignment.
template <class Allocate>
[[nodiscard]] std::optional<extent> obtain_padded(std::size_t bytes, std::size_t alignment,
                                                  Allocate allocate) {
  std::size_t const padded = bytes + align_down(alignment - 1, default_alignment);
  void* const block = allocate(padded);
  if (block == nullptr) return std::nullopt;
  return extent{address_of(block), padded};
}

/// The device that a constructor was given, checked, or else the current one.
[[nodiscard]] int device_or_current(std::optional<int> device);

/// What a constructor throws for memory that the device does not have.
[[noreturn]] void throw_unsupported(int device, char const* lack);

}  // namespace millpond::detail

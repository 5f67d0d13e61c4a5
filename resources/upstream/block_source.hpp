#pragma once

#include "core/address.hpp"

#include <millpond/core/errors.hpp>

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
class block_source {
 public:
  block_source() = default;
  block_source(block_source const&) = delete;
  block_source& operator=(block_source const&) = delete;
  virtual ~block_source() = default;

  /// Holds `bytes` from its first address that is aligned. Empty if there is no room.
  [[nodiscard]] virtual std::optional<extent> obtain(std::size_t bytes, std::size_t alignment) = 0;
  /// No work uses it any more. If this throws, it may be called again.
  virtual void release(extent& memory) = 0;
  /// Adds what the source knows of why it had no room.
  virtual void explain(shortage& facts) const = 0;
};

/// How much to ask of a call that aligns to `guaranteed`, for a block aligned to `alignment`.
[[nodiscard]] constexpr std::size_t padded_size(std::size_t bytes, std::size_t alignment,
                                                std::size_t guaranteed) noexcept {
  return alignment > guaranteed ? bytes + (alignment - guaranteed) : bytes;
}

[[nodiscard]] inline std::optional<extent> extent_at(void* block, std::size_t bytes) noexcept {
  return block != nullptr ? std::optional{extent{address_of(block), bytes}} : std::nullopt;
}

/// The device that a constructor was given, checked, or else the current one.
[[nodiscard]] int device_or_current(std::optional<int> device);

/// What a constructor throws for memory that the device does not have.
[[noreturn]] void throw_unsupported(int device, char const* lack);

}  // namespace millpond::detail

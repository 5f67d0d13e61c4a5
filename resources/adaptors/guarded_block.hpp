#pragma once

#include "core/address.hpp"

#include <millpond/core/layer.hpp>
#include <millpond/diagnostics/leak_report.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace millpond::detail {

/// A block of a `guard`, within the larger one from upstream. Each call waits for its own work.
struct guarded_block {
  tracked_allocation allocation;
  std::optional<tracked_allocation> free;
  std::size_t alignment = 0;
  /// The bytes before the block. Zero if it was allocated in a capture, and so has no canaries.
  std::size_t front = 0;
  /// The device that fills and reads it, or `any_device` for the host.
  int device = any_device;
  bool is_used_by_graph = false;

  [[nodiscard]] address begin() const noexcept { return address_of(allocation.block); }
  [[nodiscard]] address end() const noexcept { return begin() + allocation.bytes; }
  [[nodiscard]] void* outer_block() const noexcept { return pointer_to(begin() - front); }
  [[nodiscard]] std::size_t outer_bytes() const noexcept;

  void fill_as_new() const;
  void fill_as_freed() const;
  /// After a sleep, which may have discarded them.
  void refill_patterns() const;

  /// These add a message for each fault, and mend the damage so that it is told once.
  void check_canaries(std::vector<std::string>& faults) const;
  void check_unchanged_since_free(std::vector<std::string>& faults) const;

  /// Where to free it if one of those throws, and so may have left work pending.
  [[nodiscard]] stream_ref stream_after_failure() const noexcept;

  /// The paragraphs on its allocation and its free.
  [[nodiscard]] std::string history() const;
};

/// Names the mistake in a free. `nearest` is the last block that starts at or before it, or null.
[[nodiscard]] std::string describe_bad_free(tracked_allocation const& call,
                                            guarded_block const* nearest);

}  // namespace millpond::detail

#pragma once

#include "preload/hooks.hpp"

#include <optional>

namespace millpond::run {

/// Never zero, and never given to a second context, not even after a reset.
using context_id = unsigned long long;

struct context {
  context_id id;
  int device;
  bool is_primary;
};

/// Null means the current one. Empty if there is none. The first sight of a context also notices
/// any reset of its device.
[[nodiscard]] std::optional<context> find_context(CUcontext handle = nullptr) noexcept;

/// Gives up the blocks of a context that is gone.
void end_context(context_id id);

/// In the current context, and safe beside any capture.
[[nodiscard]] CUresult read_memory_info(std::size_t& free, std::size_t& total) noexcept;

}  // namespace millpond::run

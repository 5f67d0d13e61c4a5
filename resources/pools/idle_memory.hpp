#pragma once

#include "driver/driver.hpp"

#include <millpond/core/layer.hpp>

namespace millpond::detail {

/// For a layer whose request on `stream` has failed, and whose other branches may be sitting on the
/// memory. Returns whether to try again. A capture cannot wait for that, so it gets none.
[[nodiscard]] inline bool release_idle_memory(layer& stack, stream_ref stream) {
  memory_usage const before = stack.usage();
  if (before.reserved <= before.live) return false;
  if (!stream.is_none() && active_driver().may_be_capturing(stream.get())) return false;
  stack.trim();
  return true;
}

}  // namespace millpond::detail

#pragma once

#include <millpond/core/resource_ref.hpp>

namespace millpond::test {

/// The same stack, but on the simulated device it is a fault for a call of it, or its destruction,
/// to touch a stream that the call was not made on. A free may also touch the `millpond::stream`s
/// and the legacy stream that `record_use` named for the block, and any call the library's own
/// streams. The device must not be reset meanwhile.
[[nodiscard]] detail::layer_share confine_to_own_streams(detail::layer_share stack);

[[nodiscard]] inline any_resource confine_to_own_streams(any_resource const& stack) {
  return any_resource{confine_to_own_streams(stack.share())};
}

}  // namespace millpond::test

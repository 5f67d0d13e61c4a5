#pragma once

#include <millpond/core/errors.hpp>

#include <cstddef>

namespace millpond::detail {

/// A mapping takes device memory for its page tables, so `map` and `grant_access` can find none.
[[noreturn]] inline void throw_no_room_to_map(std::size_t bytes) {
  throw out_of_memory{{.requested = bytes, .cause = "the device has no room for a mapping"}};
}

}  // namespace millpond::detail

#pragma once

#include <memory>

namespace millpond::detail {

class stream_state;

/// Lists a `millpond::stream` for as long as it lasts.
void add_known_stream(std::weak_ptr<stream_state> stream);

[[nodiscard]] bool any_known_stream_is_capturing(int device);

}  // namespace millpond::detail

#pragma once

#include "command/replay/replay.hpp"
#include "command/study/diagnosis.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

struct tuned_stack {
  std::string pattern;  ///< With {size} where the search puts its sizes, if it has one.
  std::optional<std::size_t> least_bytes;  ///< Empty if it does not finish on this device.
  replay_result at_least;                  ///< Or the last attempt.
};

struct tuning {
  /// The peak of live bytes. If the log ends out of memory, and the device could hold the last
  /// request too, every stack must serve it and this counts it.
  std::size_t needed_bytes = 0;
  std::vector<tuned_stack> stacks;
  std::optional<replay_result> recommended;  ///< The best stack, with headroom.
  std::optional<diagnosis> failure;
};

/// Throws for a mistake in one, and gives the default list for none. A bare `pool` or `arena`
/// gains a {size}.
[[nodiscard]] std::vector<std::string> tuning_patterns(std::vector<std::string> stacks);

[[nodiscard]] tuning tune(log_script const& script, std::vector<std::string> const& patterns,
                          assumed_device device);

}  // namespace millpond::command

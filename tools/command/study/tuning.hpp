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
  /// The best stack, with headroom. Empty unless it serves the whole log, a last failed request
  /// too.
  std::optional<replay_result> recommended;
  std::size_t ceiling = 0;           ///< The most that a stack was given.
  bool lacks_device_memory = false;  ///< Neither the log nor the user told the size.
  health diagnosed;

  [[nodiscard]] bool has_fitting_stack() const noexcept;
};

/// Throws for a mistake in one. A bare `pool` or `arena` gains a {size}.
[[nodiscard]] std::vector<std::string> tuning_patterns(std::vector<std::string> stacks);

/// The size of the log's device, or else the most that it is known to have offered.
[[nodiscard]] std::optional<std::size_t> logged_device_memory(log_script const& script);

/// On the device in use, with the default patterns for none. Unless the user gave a size, no stack
/// gets more than the log's own device had for it.
[[nodiscard]] tuning tune(loaded_log const& log, std::vector<std::string> patterns,
                          std::optional<std::size_t> given_memory);

}  // namespace millpond::command

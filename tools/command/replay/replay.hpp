#pragma once

#include "command/replay/player.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace millpond::command {

struct replay_stop {
  std::optional<std::size_t> line;  ///< Empty if the stack could not be built.
  std::size_t pass = 0;             ///< Zero is the cold one.
  std::string message;
};

struct replay_result {
  std::string resource;
  std::optional<replay_stop> out_of_memory;
  std::size_t peak_reserved_bytes = 0;  ///< In the cold pass.
  double cold_ns_per_call = 0;
  std::optional<double> warm_ns_per_call;  ///< The median of the warm passes.
  std::vector<bool> retries;               ///< As `player::retries`.

  [[nodiscard]] bool completed() const noexcept { return !out_of_memory; }
};

/// Looks at the stack in the cold pass, while the clock is stopped.
struct replay_watch {
  std::span<std::uint32_t const> stops;  ///< Counts of steps done, rising.
  std::function<void(player const&)> look;
};

struct replay_plan {
  std::size_t warm_passes = 1;
  std::function<void(double)> progress;
  replay_watch watch;
};

/// Replays one log through any number of stacks.
class replayer {
 public:
  replayer(log_script const& script, bool is_threaded) : stage_{script, is_threaded} {}

  /// Builds the stack, plays the log on it, and drops it. Any error but a lack of memory is thrown.
  [[nodiscard]] replay_result run(std::string const& resource, replay_plan const& plan) const;

 private:
  stage stage_;
};

}  // namespace millpond::command

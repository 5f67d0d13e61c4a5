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

/// Where a figure for reserved bytes comes from.
enum class reserved_source : std::uint8_t {
  stack,
  device,    ///< The stack keeps no full count, so this is the fall in the device's free memory.
  requests,  ///< Nor does the device show it, so this is the live bytes.
};

struct replay_stop {
  std::size_t line = 0;  ///< Zero if the stack could not be built.
  std::size_t pass = 0;  ///< Zero is the cold one.
  std::string message;
};

struct replay_result {
  std::string resource;
  std::optional<replay_stop> out_of_memory;
  std::size_t peak_reserved_bytes = 0;  ///< In the cold pass.
  reserved_source source = reserved_source::stack;
  double cold_ns_per_call = 0;
  std::optional<double> warm_ns_per_call;  ///< The median of the warm passes.
  std::vector<bool> retries;               ///< As `player::retries`.

  [[nodiscard]] bool completed() const noexcept { return !out_of_memory; }
};

/// Looks at the stack in the cold pass, while the clock is stopped.
struct replay_watch {
  std::span<std::uint32_t const> stops;  ///< Counts of steps done, rising.
  /// `reserved` tells the stack's reserved bytes, given the live ones.
  std::function<void(player const&, std::function<std::size_t(std::size_t)> const& reserved)> look;
};

struct replay_plan {
  std::size_t warm_passes = 1;
  std::function<void(double)> progress;
  replay_watch watch;
};

/// Replays one log through any number of stacks.
class replayer {
 public:
  replayer(log_script const& script, bool is_threaded);

  /// Builds the stack, plays the log on it, and drops it. Any error but a lack of memory is thrown.
  [[nodiscard]] replay_result run(std::string const& resource, replay_plan const& plan) const;

 private:
  class trial;

  struct summit {
    std::size_t done;
    std::size_t live;
  };

  stage stage_;
  std::vector<summit> summits_;  // where the live bytes reach new heights
};

}  // namespace millpond::command

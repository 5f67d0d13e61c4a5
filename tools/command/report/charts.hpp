#pragma once

#include "command/replay/replay.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace millpond::command {

inline constexpr std::size_t max_report_stacks = 8;

struct mapped_block {
  std::uint32_t born;  ///< Its step.
  std::uint32_t died;  ///< Its free's step, or the count of steps.
  detail::address logged_at;
};

struct charted_stack {
  replay_result result;
  /// One for each sample and each block, as far as the stack got.
  std::vector<std::size_t> reserved;
  std::vector<detail::address> addresses;
};

/// As much of a log as a page can draw, however long the log is.
struct charts {
  std::vector<std::uint32_t>
      samples;                       ///< Counts of steps done: the highs and lows of each stretch.
  std::vector<std::size_t> live;     ///< At each sample.
  std::vector<mapped_block> blocks;  ///< Those that would cover most of the map, in order.
  std::vector<charted_stack> stacks;
};

[[nodiscard]] charts chart(log_script const& script, std::vector<std::string> const& stacks);

}  // namespace millpond::command

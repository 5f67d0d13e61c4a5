#pragma once

#include "command/loaded_log.hpp"
#include "command/study/capacity.hpp"
#include "command/study/pile_up.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

/// Why the last request that failed in a log did.
struct diagnosis {
  failure_cause cause{};
  std::string explanation;
  std::size_t step = 0;
  std::size_t requested_bytes = 0;
  std::size_t live_bytes = 0;
  bool ends_the_log = false;  ///< No allocation follows it.
};

struct health {
  std::optional<diagnosis> failure;  ///< Empty if no request failed.
  /// Those that grew steadily up to the failure, or with none, up to the end of the work.
  std::vector<pile> piles;
};

/// `device_memory` is for a log that does not tell it.
[[nodiscard]] health diagnose(loaded_log const& log, std::optional<std::size_t> device_memory);

/// One sentence: how much, and where from. `piles` is not empty.
[[nodiscard]] std::string describe_piles(loaded_log const& log, std::vector<pile> const& piles);

}  // namespace millpond::command

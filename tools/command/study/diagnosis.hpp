#pragma once

#include "command/loaded_log.hpp"

#include <cstddef>
#include <optional>
#include <string>

namespace millpond::command {

/// Why the last request that failed in a log did.
struct diagnosis {
  /// "fragmentation", "leak", "limit", "outside", "need", or "unknown" if the log tells too little.
  std::string cause;
  std::string explanation;
  std::size_t line = 0;
  std::size_t requested_bytes = 0;
  std::size_t live_bytes = 0;
  bool ends_the_log = false;  ///< No allocation follows it.
};

/// For a log that does not tell the size of its device.
struct assumed_device {
  std::size_t memory = 0;
  bool is_certain = false;  ///< The user said so.
};

/// Empty if no request failed.
[[nodiscard]] std::optional<diagnosis> diagnose(log_script const& script, assumed_device device);

}  // namespace millpond::command

#pragma once

#include "command/loaded_log.hpp"
#include "command/study/live_set.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millpond::command {

/// A site, with what is needed to know it again in another version of the program.
struct site_profile {
  std::string name;
  std::string scope;  ///< The name without its line, the same wherever it is installed.
  std::size_t line = 0;
  std::string library;  ///< The scope of the library line of its first block.
  std::size_t first_size = 0;
  std::size_t allocations = 0;
  tally at_peak;
};

/// As much of a log as a comparison needs.
struct peak_profile {
  std::string log;
  std::size_t peak_bytes = 0;
  std::vector<site_profile> sites;
};

struct site_change {
  std::optional<std::string> before_name;  ///< Empty if the site is new.
  std::optional<std::string> after_name;   ///< Empty if it is gone.
  tally before;
  tally after;

  [[nodiscard]] std::int64_t bytes() const noexcept {
    return static_cast<std::int64_t>(after.bytes - before.bytes);
  }
};

struct comparison {
  std::string before_log;
  std::string after_log;
  std::size_t before_peak = 0;
  std::size_t after_peak = 0;
  std::size_t change_count = 0;
  std::vector<site_change> largest;
};

[[nodiscard]] peak_profile profile_peak(loaded_log const& log);

/// The `top` sites whose bytes at the peak differ most.
[[nodiscard]] comparison compare(peak_profile const& before, peak_profile const& after,
                                 std::size_t top);

}  // namespace millpond::command

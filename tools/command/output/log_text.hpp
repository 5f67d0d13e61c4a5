#pragma once

#include "command/output/table.hpp"
#include "command/study/diagnosis.hpp"

#include <cstddef>
#include <string>

/// The parts that the subcommands' texts share.
namespace millpond::command {

inline constexpr std::size_t longest_name = 100;

[[nodiscard]] table summary_of(loaded_log const& log);
[[nodiscard]] std::string section(std::string const& title, table const& body);
/// Why the log ran out of memory, or else what piles up in it. Empty if neither is so.
[[nodiscard]] std::string health_text(loaded_log const& log, health const& diagnosed);

}  // namespace millpond::command

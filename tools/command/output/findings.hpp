#pragma once

#include "command/device_choice.hpp"
#include "command/loaded_log.hpp"
#include "command/replay/replay.hpp"
#include "command/report/charts.hpp"
#include "command/study/analysis.hpp"
#include "command/study/setup.hpp"
#include "command/study/tuning.hpp"

#include <millpond/config/layer_list.hpp>

#include <string>
#include <vector>

/// What each subcommand prints, as text and as JSON.
namespace millpond::command {

struct replay_findings {
  loaded_log const& log;
  device_in_use device;
  std::vector<replay_result> results;
};

struct analysis_findings {
  loaded_log const& log;
  analysis found;
  std::size_t top;
};

struct tuning_findings {
  loaded_log const& log;
  device_in_use device;
  tuning found;
};

struct report_findings {
  analysis_findings analyzed;
  device_in_use device;
  charts drawn;
  std::optional<diagnosis> failure;
};

[[nodiscard]] std::string as_text(replay_findings const& findings);
[[nodiscard]] std::string as_text(analysis_findings const& findings);
[[nodiscard]] std::string as_text(tuning_findings const& findings);
[[nodiscard]] std::string as_text(setup const& found);
[[nodiscard]] std::string as_text(std::vector<layer_summary> const& layers);

[[nodiscard]] std::string as_json(replay_findings const& findings);
[[nodiscard]] std::string as_json(analysis_findings const& findings);
[[nodiscard]] std::string as_json(tuning_findings const& findings);
[[nodiscard]] std::string as_json(report_findings const& findings);
[[nodiscard]] std::string as_json(setup const& found);
[[nodiscard]] std::string as_json(std::vector<layer_summary> const& layers);

/// Quoted for a shell.
[[nodiscard]] std::string environment_line(std::string const& resource);
/// One sentence: where, and the stack's own message.
[[nodiscard]] std::string explain(replay_stop const& stop);

}  // namespace millpond::command

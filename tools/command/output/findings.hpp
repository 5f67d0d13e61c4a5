#pragma once

#include "command/device_choice.hpp"
#include "command/loaded_log.hpp"
#include "command/replay/replay.hpp"
#include "command/report/charts.hpp"
#include "command/report/flames.hpp"
#include "command/study/analysis.hpp"
#include "command/study/comparison.hpp"
#include "command/study/setup.hpp"
#include "command/study/tuning.hpp"

#include <millpond/config/layer_list.hpp>

#include <optional>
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
  health diagnosed;
  std::size_t top;
};

/// The logs of one job's ranks or devices.
struct job_findings {
  struct member {
    peak_profile profile;
    std::size_t live_at_end_bytes = 0;
    std::size_t piled_bytes = 0;
    std::size_t failed_requests = 0;
    std::optional<failure_cause> cause;
  };
  std::vector<member> members;
  comparison largest;  ///< From the median of the others to the one with the largest peak.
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
  flames traced;
};

[[nodiscard]] std::string as_text(replay_findings const& findings);
[[nodiscard]] std::string as_text(analysis_findings const& findings);
[[nodiscard]] std::string as_text(job_findings const& findings);
[[nodiscard]] std::string as_text(comparison const& found);
[[nodiscard]] std::string as_text(tuning_findings const& findings);
[[nodiscard]] std::string as_text(setup const& found);
[[nodiscard]] std::string as_text(std::vector<layer_summary> const& layers);

[[nodiscard]] std::string as_json(replay_findings const& findings);
[[nodiscard]] std::string as_json(analysis_findings const& findings);
[[nodiscard]] std::string as_json(job_findings const& findings);
[[nodiscard]] std::string as_json(comparison const& found);
[[nodiscard]] std::string as_json(tuning_findings const& findings);
[[nodiscard]] std::string as_json(report_findings const& findings);
[[nodiscard]] std::string as_json(setup const& found);
[[nodiscard]] std::string as_json(std::vector<layer_summary> const& layers);

/// As JSON spells it.
[[nodiscard]] char const* name_of(failure_cause cause) noexcept;
/// What `tune` says above its setting, or in place of one.
[[nodiscard]] std::string advice(tuning_findings const& findings);
/// Why a stack that ran out of memory may not be to blame. Empty if there is no such limit.
[[nodiscard]] std::string host_limit_words(device_in_use const& device);
/// Quoted for a shell.
[[nodiscard]] std::string environment_line(std::string const& resource);
/// One sentence: where, and the stack's own message.
[[nodiscard]] std::string explain(replay_stop const& stop);

}  // namespace millpond::command

#pragma once

#include "command/run/suppressions.hpp"
#include "command/study/live_set.hpp"
#include "preload/run_folder.hpp"

#include <millpond/diagnostics/leak_report.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace millpond::command {

/// One device of a process, or its pinned memory.
struct place_results {
  int place;
  run::place_figures figures;
  std::filesystem::path peak_log;  ///< Empty if the process wrote none.
  leak_report leaks;
};

struct process_results {
  std::int64_t pid;
  std::string command;
  bool has_exited;
  std::uint64_t calls;
  std::uint64_t nanoseconds;
  std::vector<place_results> places;  ///< Those that it used, in order.

  [[nodiscard]] std::size_t largest_peak() const noexcept;
  [[nodiscard]] bool has_leaks() const noexcept;
};

struct run_results {
  std::vector<process_results> processes;  ///< Those that used CUDA, the largest peak first.
  tally kept_on_purpose;
  tally suppressed;
  std::vector<std::string> logs;
  std::vector<std::string> notes;
  std::vector<std::string> errors;

  [[nodiscard]] bool has_leaks() const noexcept;
};

[[nodiscard]] run_results read_results(std::filesystem::path const& folder,
                                       suppressions const& accepted);

/// `top` is the most rows in a list.
[[nodiscard]] std::string as_text(run_results const& results, bool has_checked_leaks,
                                  std::size_t top);

}  // namespace millpond::command

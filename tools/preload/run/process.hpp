#pragma once

#include "preload/run_folder.hpp"

#include <absl/cleanup/cleanup.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

namespace millpond::run {

/// This process's part in the run.
struct process {
  std::optional<std::string> log;
  std::optional<std::size_t> limit;
  bool finds_leaks = false;
  bool serves = false;  ///< Whether `cuMemAlloc` draws on each device's resource.

  std::string folder;
  std::string own_files;  ///< The start of their paths. Empty if the folder cannot be reached.
  process_figures* figures = nullptr;
};

/// Reads the environment on the first call.
[[nodiscard]] process const& this_process();

/// For the end of the run. The same text is kept once.
void note(std::string const& text) noexcept;
/// The name for the log of a place, which no other process of the run will take.
[[nodiscard]] std::string log_name(int place);

/// Returns `call()`, and adds its time to that spent allocating.
template <class Call>
auto timed(Call call) {
  absl::Cleanup const add = [start = std::chrono::steady_clock::now()] {
    std::chrono::nanoseconds const spent = std::chrono::steady_clock::now() - start;
    this_process().figures->nanoseconds.fetch_add(spent.count(), std::memory_order_relaxed);
  };
  return call();
}

}  // namespace millpond::run

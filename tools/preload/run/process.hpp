#pragma once

#include "core/non_copyable.hpp"
#include "preload/run_folder.hpp"

#include <cstddef>
#include <ctime>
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

/// Adds its life to the time spent allocating.
class call_timer : detail::non_copyable {
 public:
  call_timer() noexcept;
  ~call_timer();

 private:
  process_figures* figures_;
  clockid_t clock_;
  std::uint64_t start_;
};

template <class Call>
auto timed(Call call) {
  call_timer const timer;
  return call();
}

}  // namespace millpond::run

#pragma once

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

/// What passes between `millpond run` and its processes: settings in the environment, and results
/// in a temporary folder. It needs no C++ runtime.
namespace millpond::run {

inline constexpr char const* folder_variable = "MILLPOND_RUN_FOLDER";
inline constexpr char const* log_variable = "MILLPOND_RUN_LOG";
inline constexpr char const* limit_variable = "MILLPOND_RUN_LIMIT";  ///< In bytes.
inline constexpr char const* leaks_variable = "MILLPOND_RUN_LEAKS";
/// The stack itself is in `MILLPOND_RESOURCE`.
inline constexpr char const* serve_variable = "MILLPOND_RUN_SERVE";

// Any process may append lines to these files. An error fails the run.
inline constexpr char const* notes_file = "notes";
inline constexpr char const* errors_file = "errors";
inline constexpr char const* logs_file = "logs";

// A process's own files are NAME.figures, and logs named NAME.peak.PLACE and NAME.left.PLACE.
inline constexpr char const* figures_ending = ".figures";
inline constexpr char const* peak_infix = ".peak.";  ///< The blocks that were live at the peak.
inline constexpr char const* left_infix = ".left.";  ///< Those that were never freed.

/// A place is a device's number, or this for pinned memory.
inline constexpr int host_place = 64;

struct place_figures {
  std::uint64_t peak;
  std::uint64_t failures;
  // One reading near the peak. Managed memory is left out, as it may not be on the device.
  std::uint64_t seen_bytes;  ///< Live, or idle in millpond's pool.
  std::uint64_t used_bytes;  ///< By the driver's count. Zero if there is no reading.
};

/// Mapped from its file, so that it outlasts a crash.
struct process_figures {
  std::int64_t pid;
  std::array<char, 256> command;
  bool has_exited;  ///< By `exit`, and so has written its logs.
  std::atomic<std::uint64_t> calls;
  std::atomic<std::uint64_t> nanoseconds;  ///< Spent in those calls.
  std::array<place_figures, host_place + 1> places;
};

/// Lost if the run is over.
inline void append_line(char const* file, char const* line) noexcept {
  char const* const folder = std::getenv(folder_variable);
  if (folder == nullptr) return;
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s/%s", folder, file);
  int const descriptor = open(path.data(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor < 0) return;
  char end = '\n';
  std::array const parts{iovec{const_cast<char*>(line), std::strlen(line)}, iovec{&end, 1}};
  [[maybe_unused]] ssize_t const written = writev(descriptor, parts.data(), parts.size());
  close(descriptor);
}

}  // namespace millpond::run

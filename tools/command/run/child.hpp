#pragma once

#include <string>
#include <vector>

namespace millpond::command {

struct ending {
  bool has_started = true;  ///< If not, the cause is on standard error.
  int status = 0;           ///< As a shell gives it.
  int signal = 0;           ///< The one that ended the program, if any did.
};

/// Runs a program to its end, with this process's environment, and passes signals on to it. The
/// program alone keeps standard input and output. It is killed if this process is.
[[nodiscard]] ending run_to_end(std::vector<std::string> words);

/// Ends this process by a signal, as the program ended, but with no core dump.
[[noreturn]] void end_by(int signal);

}  // namespace millpond::command

#pragma once

#include "core/non_copyable.hpp"

#include <csignal>

namespace millpond::detail {

/// Within its scope, a write to a closed pipe or past `ulimit -f` fails with an error, and the
/// signal that would end the process is discarded. Other threads are not affected.
class write_signals_blocked : non_copyable {
 public:
  write_signals_blocked() noexcept;
  ~write_signals_blocked();

 private:
  sigset_t blocked_here_{};
};

/// A handler that is added to the program's own for a signal.
class added_handler {
 public:
  using function = void (*)(int, siginfo_t*, void*);

  /// Call it once.
  void install(int signal, function handler) noexcept;
  /// Calls the handler that was there before, and is false if there was none.
  bool pass_on(int signal, siginfo_t* facts, void* context) const noexcept;

 private:
  struct sigaction before_{};
};

}  // namespace millpond::detail

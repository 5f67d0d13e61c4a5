#include "log/writer/signals.hpp"

#include <pthread.h>

#include <ctime>

namespace millpond::detail {

write_signals_blocked::write_signals_blocked() noexcept {
  sigemptyset(&blocked_here_);
  sigaddset(&blocked_here_, SIGPIPE);
  sigaddset(&blocked_here_, SIGXFSZ);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &blocked_here_, &before);
  for (int const signal : {SIGPIPE, SIGXFSZ}) {
    if (sigismember(&before, signal) == 1) sigdelset(&blocked_here_, signal);
  }
}

write_signals_blocked::~write_signals_blocked() {
  constexpr timespec no_wait{};
  while (sigtimedwait(&blocked_here_, nullptr, &no_wait) > 0) {
  }
  pthread_sigmask(SIG_UNBLOCK, &blocked_here_, nullptr);
}

void added_handler::install(int signal, function handler) noexcept {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigaction(signal, nullptr, &before_);
  sigaction(signal, &action, nullptr);
}

bool added_handler::pass_on(int signal, siginfo_t* facts, void* context) const noexcept {
  if (before_.sa_handler == SIG_DFL || before_.sa_handler == SIG_IGN) return false;
  if ((before_.sa_flags & SA_SIGINFO) != 0) {
    before_.sa_sigaction(signal, facts, context);
  } else {
    before_.sa_handler(signal);
  }
  return true;
}

}  // namespace millpond::detail

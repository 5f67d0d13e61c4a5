#include "log/recorder/recorder_registry.hpp"

#include "core/immortal.hpp"
#include "diagnostics/symbolizer.hpp"
#include "log/recorder/flight_recorder.hpp"
#include "log/writer/signals.hpp"

#include <absl/cleanup/cleanup.h>
#include <pthread.h>
#include <semaphore.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <thread>
#include <utility>

namespace millpond::detail {
namespace {

struct signal_state {
  added_handler handler;
  bool is_installed = false;
  std::atomic<bool> is_pending{false};
};

constinit std::array<signal_state, 2> signal_states;
sem_t signals_come;

signal_state& state_of(int signal) noexcept { return signal_states[signal == SIGUSR1 ? 0 : 1]; }

void on_signal(int signal, siginfo_t* facts, void* context) {
  int const error = errno;
  state_of(signal).is_pending = true;
  sem_post(&signals_come);
  state_of(signal).handler.pass_on(signal, facts, context);
  errno = error;
}

}  // namespace

recorder_registry::recorder_registry() {
  sem_init(&signals_come, 0, 0);
  start_symbolizer();  // saving takes its lock, so a fork must take that one last
  pthread_atfork([] { immortal<recorder_registry>().lock_all(); },
                 [] { immortal<recorder_registry>().unlock_all(); },
                 [] {
                   auto& all = immortal<recorder_registry>();
                   all.has_thread_ = false;
                   sem_init(&signals_come, 0, 0);
                   for (flight_recorder* const each : all.recorders_) each->failure_log_.reset();
                   all.unlock_all();
                 });
}

void recorder_registry::join(flight_recorder& recorder) {
  auto& all = immortal<recorder_registry>();
  std::scoped_lock const lock{all.mutex_};
  if (recorder.signal_ != 0) all.listen_to(recorder.signal_);
  all.recorders_.push_back(&recorder);
}

void recorder_registry::leave(flight_recorder& recorder) noexcept {
  auto& all = immortal<recorder_registry>();
  std::scoped_lock const lock{all.mutex_};
  std::erase(all.recorders_, &recorder);
}

void recorder_registry::listen_to(int signal) {
  if (!has_thread_) {
    // The new thread blocks every signal, as the program's handlers are for its own threads.
    sigset_t every;
    sigset_t before;
    sigfillset(&every);
    pthread_sigmask(SIG_BLOCK, &every, &before);
    absl::Cleanup const restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
    std::thread{&recorder_registry::serve_signals, this}.detach();
    has_thread_ = true;
  }
  signal_state& state = state_of(signal);
  if (!std::exchange(state.is_installed, true)) state.handler.install(signal, &on_signal);
}

void recorder_registry::serve_signals() {
  pthread_setname_np(pthread_self(), "millpond flight");
  for (;;) {
    sem_wait(&signals_come);
    for (int const signal : {SIGUSR1, SIGUSR2}) {
      if (!state_of(signal).is_pending.exchange(false)) continue;
      std::scoped_lock const lock{mutex_};
      for (flight_recorder* const each : recorders_) {
        if (each->signal_ == signal) each->save_on_signal();
      }
    }
  }
}

void recorder_registry::lock_all() {
  mutex_.lock();
  for (flight_recorder* const each : recorders_) {
    each->saving_.lock();
    each->recording_.lock();
  }
}

void recorder_registry::unlock_all() {
  for (flight_recorder* const each : recorders_) {
    each->recording_.unlock();
    each->saving_.unlock();
  }
  mutex_.unlock();
}

}  // namespace millpond::detail

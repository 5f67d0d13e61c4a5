// The start and the end of libmillpond_run.so in a process.

#include "preload/run/process.hpp"
#include "preload/run/stack_watcher.hpp"
#include "preload/run/wrappers.hpp"

#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>
#include <pthread.h>

#include <array>
#include <csignal>
#include <exception>
#include <thread>

namespace millpond::run {
namespace {

template <class... Parameters>
CUresult pass_on(driver_function<Parameters...> real, Parameters... arguments) {
  return real(arguments...);
}

// NOLINTBEGIN(bugprone-macro-parentheses): one is a type
#define MILLPOND_ERASED(type, wrapper) \
  reinterpret_cast<void*>(static_cast<wrapper_of<type>>(wrapper)),
// NOLINTEND(bugprone-macro-parentheses)
#define MILLPOND_WRAPPER(name, suffix, version, count, wrapper) \
  MILLPOND_ERASED(PFN_##name##_v##version, wrapper)
#define MILLPOND_PASS_ON(name, suffix, version, ...) \
  MILLPOND_ERASED(PFN_##name##_v##version, pass_on)

std::array wrappers{MILLPOND_HOOKS(MILLPOND_WRAPPER)};
constinit bool is_watching = false;

/// CUDA does not work in the child of a fork, and the accounts are the parent's.
void leave_to_parent() {
  wrappers = {MILLPOND_HOOKS(MILLPOND_PASS_ON)};
  stop_watching_stacks();
  is_watching = false;
}

template <class Step>
bool or_fail_the_run(char const* action, Step step) noexcept {
  try {
    step();
    return true;
  } catch (std::exception const& error) {
    append_line(errors_file, (std::string{action} + " failed: " + error.what()).c_str());
    return false;
  }
}

void save_results(int /*status*/, void* /*unused*/) {
  this_process().figures->has_exited = or_fail_the_run("saving a process's blocks", [] {
    the_accounts().save_peaks();
    the_accounts().save_what_is_left();
  });
}

/// So that a process that is interrupted, or that crashes, still shows who held its peak.
void save_peaks_in_background() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // the thread must take none of the program's
  absl::Cleanup const restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  std::thread{[] {
    do {
      std::this_thread::sleep_for(std::chrono::seconds{1});
    } while (detail::attempt([] { the_accounts().save_peaks(); }));
  }}.detach();
}

/// A handler that is added now runs after every library's destructors, which may still free.
[[gnu::destructor]] void at_exit() {
  if (is_watching) on_exit(&save_results, nullptr);
}

}  // namespace
}  // namespace millpond::run

void* const* millpond_run_start() noexcept {
  using namespace millpond::run;
  static bool const has_started = or_fail_the_run("starting to watch a process", [] {
    static_cast<void>(this_process());
    static_cast<void>(the_accounts());
    save_peaks_in_background();
    watch_stacks();
    pthread_atfork(nullptr, nullptr, &leave_to_parent);
    is_watching = true;
  });
  return has_started ? wrappers.data() : nullptr;
}

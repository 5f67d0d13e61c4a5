#include "command/run/child.hpp"

#include "command/output/words.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace millpond::command {
namespace {

constexpr int cannot_execute = 126;
constexpr int not_found = 127;
constexpr int killed = 128;

/// All but those of job control, which must stop this process with the program.
sigset_t signals_to_pass_on() {
  sigset_t signals;
  sigfillset(&signals);
  for (int const own : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&signals, own);
  return signals;
}

/// Writes `errno` to `failure` if it cannot.
[[noreturn]] void become(std::vector<std::string>& words, pid_t parent, int failure) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  if (getppid() == parent) execvp(arguments.front(), arguments.data());
  int const error = errno;
  _exit(write(failure, &error, sizeof error) > 0 && error == ENOENT ? not_found : cannot_execute);
}

/// A pipe's other end then sees it close when the program closes it.
void let_go_of_standard_streams() {
  int const nothing = open("/dev/null", O_RDWR);
  for (int const stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing, stream);
}

int wait_and_pass_on(pid_t child, sigset_t const& signals) {
  for (int status = 0;;) {
    siginfo_t sent{};
    int const signal = sigwaitinfo(&signals, &sent);
    if (signal == SIGCHLD && waitpid(child, &status, WNOHANG) == child) return status;
    // The terminal signals the whole group itself, as may the program. Only the leader of a
    // session hears of a hang-up.
    bool const is_from_outside = sent.si_code <= 0 && sent.si_pid != child;
    if (signal > 0 && (is_from_outside || (signal == SIGHUP && getsid(0) == getpid())))
      kill(child, signal);
  }
}

}  // namespace

ending run_to_end(std::vector<std::string> words) {
  sigset_t const signals = signals_to_pass_on();
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
  auto const inherited_action = std::signal(SIGCHLD, SIG_DFL);  // ignored, it leaves no status

  std::array<int, 2> failure{};
  pid_t const parent = getpid();
  pid_t const child = pipe2(failure.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
  if (child == 0) {
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    become(words, parent, failure[1]);
  }
  close(failure[1]);
  int error = 0;
  if (read(failure[0], &error, sizeof error) > 0) {
    std::fprintf(stderr, "millpond: cannot run %s: %s\n", printable(words.front()).c_str(),
                 std::strerror(error));
  }
  close(failure[0]);
  let_go_of_standard_streams();

  int const status = wait_and_pass_on(child, signals);
  if (WIFSIGNALED(status)) return {.status = killed + WTERMSIG(status), .signal = WTERMSIG(status)};
  return {.has_started = error == 0, .status = WEXITSTATUS(status)};
}

void end_by(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  std::_Exit(killed + signal);
}

}  // namespace millpond::command

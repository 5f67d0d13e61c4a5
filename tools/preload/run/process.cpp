#include "preload/run/process.hpp"

#include "core/immortal.hpp"

#include <millpond/core/attempt.hpp>

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <string_view>

namespace millpond::run {
namespace {

std::optional<std::string> variable(char const* name) {
  char const* const text = std::getenv(name);
  return text != nullptr ? std::optional<std::string>{text} : std::nullopt;
}

/// Null if the folder cannot be reached, as from another machine or once the run is over.
process_figures* map_figures(std::string& name) {
  std::string path = name + figures_ending;
  int const file = mkostemps(path.data(), static_cast<int>(path.size() - name.size()), O_CLOEXEC);
  if (file < 0) return nullptr;
  void* mapped = MAP_FAILED;
  if (posix_fallocate(file, 0, sizeof(process_figures)) == 0)
    mapped = mmap(nullptr, sizeof(process_figures), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  name = path.substr(0, name.size());
  return mapped != MAP_FAILED ? static_cast<process_figures*>(mapped) : nullptr;
}

struct joined_process : process {
  joined_process() {
    log = variable(log_variable);
    if (auto const bytes = variable(limit_variable)) limit = std::stoull(*bytes);
    finds_leaks = variable(leaks_variable).has_value();
    serves = variable(serve_variable).has_value();
    folder = variable(folder_variable).value_or("/dev/null");

    own_files = folder + "/XXXXXX";
    figures = map_figures(own_files);
    if (figures == nullptr) {
      append_line(errors_file, "a process could not keep its figures in the temporary folder");
      own_files.clear();
      figures = new process_figures{};
    }
    figures->pid = getpid();
    auto& command = figures->command;
    std::ifstream words{"/proc/self/cmdline"};
    words.read(command.data(), std::ssize(command) - 1);
    std::replace(command.begin(), command.begin() + words.gcount(), '\0', ' ');
  }
};

struct known_notes {
  std::mutex mutex;
  std::set<std::string> texts;
};

/// True for the first process of the run to ask.
bool claim_plain_name() {
  static bool const is_ours = mkdir((this_process().folder + "/claim").c_str(), 0700) == 0;
  return is_ours;
}

/// The fine clock takes a fifth of what watching costs. Over many calls, the ticks of the coarse
/// one that fall within them add up to the same time.
clockid_t clock_after(std::uint64_t calls) noexcept {
  return calls < 10'000 ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE;
}

std::uint64_t nanoseconds_on(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

}  // namespace

call_timer::call_timer() noexcept
    : figures_{this_process().figures},
      clock_{clock_after(figures_->calls)},
      start_{nanoseconds_on(clock_)} {}

call_timer::~call_timer() {
  if (std::uint64_t const spent = nanoseconds_on(clock_) - start_) figures_->nanoseconds += spent;
}

process const& this_process() { return detail::immortal<joined_process>(); }

void note(std::string const& text) noexcept {
  detail::attempt([&] {
    auto& known = detail::immortal<known_notes>();
    std::scoped_lock const lock{known.mutex};
    if (known.texts.insert(text).second) append_line(notes_file, text.c_str());
  });
}

std::string log_name(int place) {
  std::filesystem::path name = *this_process().log;
  if (exists(name) && !is_regular_file(name)) return name;
  auto const has = [&](std::string_view part) {
    return name.native().find(part) != std::string::npos;
  };
  std::string infix;
  if (!has("{pid}") && !has("{rank}") && !claim_plain_name()) {
    infix = ".pid{pid}.dev{device}";
  } else if (place == host_place && !has("{device}")) {
    infix = ".devhost";
  }
  return name.replace_filename(name.stem().string() + infix + name.extension().string());
}

}  // namespace millpond::run

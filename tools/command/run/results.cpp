#include "command/run/results.hpp"

#include "command/run/blame.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace millpond::command {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> distinct_lines(fs::path const& file) {
  std::set<std::string> lines;
  std::ifstream text{file};
  for (std::string line; std::getline(text, line);) lines.insert(line);
  return {lines.begin(), lines.end()};
}

/// What the blocks of one call stack are.
struct judged_stack {
  call_stack stack;
  tally* excused = nullptr;  // null for a leak
};

leak_report leaks_in(fs::path const& file, suppressions const& accepted, run_results& results) {
  if (!exists(file)) return {};
  loaded_log const log = load({file});
  log_script const& script = log.script;
  std::vector<judged_stack> stacks;
  for (std::size_t number = 0; number < script.call_stacks.stack_count(); ++number) {
    std::vector<stack_frame> const frames = script.call_stacks.frames_of(number);
    blame const whose = blame_for(frames);
    judged_stack& judged = stacks.emplace_back(judged_stack{call_stack::of(whose.frames)});
    if (whose.may_be_kept) {
      judged.excused = &results.kept_on_purpose;
    } else if (std::ranges::any_of(frames, [&](auto const& at) { return accepted.covers(at); })) {
      judged.excused = &results.suppressed;
    }
  }

  std::vector<tracked_allocation> leaked;
  for (std::size_t index = 0; index < script.steps.size(); ++index) {
    step const block = script.steps[index];
    detail::call_context const context = script.context_of(index);
    judged_stack const& judged = stacks[context.call_stack];
    if (judged.excused != nullptr) {
      judged.excused->add(block.bytes);
      continue;
    }
    scoped_label const labelled{script.labels[context.label]};
    void* const stream = detail::pointer_to(script.streams[block.stream].logged.handle);
    leaked.push_back({.bytes = block.bytes,
                      .stream = static_cast<cudaStream_t>(stream),
                      .label = current_label(),
                      .stack = judged.stack});
  }
  return leak_report{leaked};
}

void add_process(fs::path const& file, suppressions const& accepted, run_results& results) {
  run::process_figures figures{};
  if (!std::ifstream{file}.read(reinterpret_cast<char*>(&figures), sizeof figures)) return;
  figures.command.back() = '\0';
  process_results process{
      .pid = figures.pid,
      .command = std::string{absl::StripAsciiWhitespace(figures.command.data())},
      .has_exited = figures.has_exited,
      .calls = figures.calls,
      .nanoseconds = figures.nanoseconds};
  for (int place = 0; place <= run::host_place; ++place) {
    run::place_figures const& own = figures.places[place];
    if (own.peak == 0 && own.failures == 0) continue;
    auto const log = [&](char const* infix) {
      return fs::path{file}.replace_extension(infix + std::to_string(place));
    };
    process.places.push_back({place, own, exists(log(run::peak_infix)) ? log(run::peak_infix) : "",
                              leaks_in(log(run::left_infix), accepted, results)});
  }
  if (!process.places.empty()) results.processes.push_back(std::move(process));
}

}  // namespace

std::size_t process_results::largest_peak() const noexcept {
  std::size_t largest = 0;
  for (place_results const& each : places) largest = std::max(largest, each.figures.peak);
  return largest;
}

bool process_results::has_leaks() const noexcept {
  return std::ranges::any_of(places, [](place_results const& each) { return !each.leaks.empty(); });
}

bool run_results::has_leaks() const noexcept {
  return std::ranges::any_of(processes, &process_results::has_leaks);
}

run_results read_results(fs::path const& folder, suppressions const& accepted) {
  run_results results{.logs = distinct_lines(folder / run::logs_file),
                      .notes = distinct_lines(folder / run::notes_file),
                      .errors = distinct_lines(folder / run::errors_file)};
  for (fs::path const& file : fs::directory_iterator{folder}) {
    if (file.extension() == run::figures_ending) add_process(file, accepted, results);
  }
  std::ranges::sort(results.processes, std::greater{}, [](process_results const& process) {
    return std::pair{process.largest_peak(), -process.pid};
  });
  return results;
}

}  // namespace millpond::command

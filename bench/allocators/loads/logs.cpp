#include "allocators/loads/load.hpp"
#include "allocators/loads/script.hpp"
#include "command/reader/read_log.hpp"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

namespace millpond::bench {
namespace {

struct recording {
  std::shared_ptr<script const> calls;
  std::size_t streams;
  std::size_t peak_live_bytes;
};

recording read_recording(std::filesystem::path const& path) {
  detail::log_script const log = detail::read_log(path);
  script result{.slots = log.slots};
  std::vector<std::optional<call>> pending_frees(log.slots);
  for (detail::step const& step : log.steps) {
    call const free{0, step.slot, step.stream};
    if (step.kind == detail::step_kind::allocate) {
      result.cycle.push_back({step.bytes, step.slot, step.stream});
      pending_frees[step.slot] = free;
    } else if (step.kind == detail::step_kind::free) {
      result.cycle.push_back(free);
      pending_frees[step.slot].reset();
    }
  }
  for (std::optional<call> const& free : pending_frees) {
    if (free) result.cycle.push_back(*free);
  }
  if (result.cycle.empty()) throw std::invalid_argument{path.string() + " allocates nothing"};
  result.calls_per_batch = result.cycle.size();
  return {std::make_shared<script>(std::move(result)), log.streams.size(), log.peak_live_bytes};
}

log_load load_of(std::filesystem::path const& path, std::string group) {
  auto const read = [path, kept = std::make_shared<std::optional<recording>>()] {
    if (!*kept) *kept = read_recording(path);
    return **kept;
  };
  // As in a program that uses the default stream, any further streams are its own.
  auto const make_workers = [read](stream_kind kind) {
    recording const log = read();
    auto streams =
        make_streams(kind == stream_kind::legacy ? stream_kind::owned : kind, log.streams);
    streams.front() = make_stream(kind);
    crew workers;
    workers.push_back(make_player(log.calls, streams));
    return workers;
  };
  return {{.name = path.stem().stem(),
           .make_workers = make_workers,
           .warm_up_calls = 1,
           .allows_default_stream = true},
          [read] { return read().peak_live_bytes; },
          std::move(group)};
}

}  // namespace

std::vector<log_load> log_loads() {
  char const* const chosen = std::getenv("MILLPOND_BENCH_LOGS");
  std::filesystem::path const root = chosen != nullptr ? chosen : MILLPOND_BENCH_LOGS;
  std::set<std::pair<std::string, std::filesystem::path>> files;
  for (auto entry = std::filesystem::recursive_directory_iterator{root}; entry != end(entry);
       ++entry) {
    std::filesystem::path const& path = entry->path();
    if (path.extension() != ".csv" && path.extension() != ".gz") continue;
    files.emplace(entry.depth() == 0 ? "" : path.parent_path().filename(), path);
  }
  std::vector<log_load> loads;
  loads.reserve(files.size());
  for (auto const& [group, path] : files) loads.push_back(load_of(path, group));
  return loads;
}

}  // namespace millpond::bench

#include "allocators/loads/load.hpp"
#include "allocators/loads/script.hpp"
#include "command/reader/read_log.hpp"

#include <cstdlib>
#include <filesystem>
#include <set>
#include <utility>

namespace millpond::bench {
namespace {

recording read_recording(std::filesystem::path const& path) {
  detail::log_script const log = detail::read_log(path);
  script_writer writer;
  std::vector<std::uint32_t> slots(log.slots);
  for (detail::step const& step : log.steps) {
    if (step.kind == detail::step_kind::allocate) {
      slots[step.slot] = writer.allocate(step.bytes, step.stream);
    } else if (step.kind == detail::step_kind::free) {
      writer.free(slots[step.slot], step.stream);
    }
  }
  if (writer.so_far().cycle.empty()) {
    throw std::invalid_argument{path.string() + " allocates nothing"};
  }
  return std::move(writer).finish();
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
  for (auto const& [group, path] : files) {
    loads.push_back(
        recorded_load(path.stem().stem(), group, [file = path] { return read_recording(file); }));
  }
  return loads;
}

}  // namespace millpond::bench

#include "command/reader/snapshot.hpp"

#include "command/reader/pickle.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace millpond::detail {
namespace {

using value = pickle::value;

int choose_device(pickle const& snapshot, std::span<value const> traces,
                  std::optional<int> wanted) {
  std::vector<int> traced;
  for (std::size_t device = 0; device < traces.size(); ++device) {
    if (!snapshot.items(traces[device]).empty()) traced.push_back(static_cast<int>(device));
  }
  if (traced.empty()) {
    throw bad_log{
        "the snapshot has no trace: call torch.cuda.memory._record_memory_history() before the "
        "work"};
  }
  if (wanted ? std::ranges::count(traced, *wanted) == 0 : traced.size() > 1) {
    throw bad_log{"choose a device with --log-device: the snapshot traces " +
                  absl::StrJoin(traced, ", ")};
  }
  return wanted.value_or(traced.front());
}

/// The innermost line of Python outside installed packages, or failing that inside them.
std::string label_of(pickle const& snapshot, value entry) {
  constexpr std::size_t most_frames = 256;
  constexpr std::size_t longest_part = 1024;
  auto const part = [&](value frame, std::string_view key) {
    return snapshot.text(snapshot.find(frame, key)).substr(0, longest_part);
  };
  std::span<value const> const frames = snapshot.items(snapshot.find(entry, "frames"));
  std::optional<value> chosen;
  for (value const frame : frames.first(std::min(frames.size(), most_frames))) {
    std::string_view const file = part(frame, "filename");
    if (!file.ends_with(".py") && !file.starts_with('<')) continue;
    bool const is_own = file.find("-packages/") == std::string_view::npos;
    if (is_own || !chosen) chosen = frame;
    if (is_own) break;
  }
  if (!chosen) return {};
  std::string_view const file = part(*chosen, "filename");
  return absl::StrCat(std::string{file.substr(file.rfind('/') + 1)}, ":",
                      snapshot.find(*chosen, "line").number, " ",
                      std::string{part(*chosen, "name")});
}

/// What an entry added to the allocator's reserved bytes, modulo 2^64.
std::size_t growth_of(pickle const& snapshot, value entry) {
  std::string_view const action = snapshot.text(snapshot.find(entry, "action"));
  std::size_t const size = snapshot.find(entry, "size").number;
  if (action == "segment_alloc" || action == "segment_map") return size;
  return action == "segment_free" || action == "segment_unmap" ? -size : 0;
}

/// The trace may start late, so this works back from the segments held at its end.
std::size_t reserved_before(pickle const& snapshot, std::span<value const> trace, int device) {
  std::size_t reserved = 0;
  for (value const segment : snapshot.items(snapshot.find(snapshot.root(), "segments"))) {
    if (std::cmp_equal(snapshot.find(segment, "device").number, device)) {
      reserved += snapshot.find(segment, "total_size").number;
    }
  }
  for (value const entry : trace) reserved -= growth_of(snapshot, entry);
  return reserved;
}

struct position {
  int device;
  std::size_t entry;
  std::size_t reserved;
};

void read_entry(pickle const& snapshot, value entry, position const& at, row_sink& sink) {
  auto const integer = [&](std::string_view key) -> std::optional<std::uint64_t> {
    value const found = snapshot.find(entry, key);
    return found.type == pickle::kind::integer ? std::optional{found.number} : std::nullopt;
  };
  auto const required = [&](char const* key) {
    if (auto const found = integer(key)) return *found;
    throw bad_log{
        absl::StrCat("entry ", at.entry, " of the trace has no whole number for \"", key, "\"")};
  };

  log_row row;
  std::string_view const action = snapshot.text(snapshot.find(entry, "action"));
  if (action == "oom") {
    row.action = log_action::failure;
    row.failure.device_free = integer("device_free");
    if (at.reserved <= max_request) row.failure.reserved = at.reserved;
  } else if (action == "alloc" || action == "free_requested") {
    row.action = action == "alloc" ? log_action::allocate : log_action::free;
    row.pointer = required("addr");
  } else {
    return;  // an internal event of PyTorch's allocator
  }
  row.size = required("size");
  row.stream.handle = required("stream");
  row.time = static_cast<std::int64_t>(integer("time_us").value_or(0) % microseconds_per_day);
  row.device = at.device;
  std::string const label = label_of(snapshot, entry);
  row.label = label;
  sink.add(row, at.entry);
}

}  // namespace

void read_snapshot(input& source, std::optional<int> device, row_sink& sink) {
  while (source.extend()) {
    if (source.window().size() > max_snapshot_bytes) {
      throw bad_log{"the snapshot is larger than the limit of " + format_bytes(max_snapshot_bytes)};
    }
  }
  pickle const snapshot{source.window()};
  value const traces = snapshot.find(snapshot.root(), "device_traces");
  if (traces.type != pickle::kind::list) {
    throw bad_log{"the pickle has no device_traces, so it is no PyTorch memory snapshot"};
  }
  int const chosen = choose_device(snapshot, snapshot.items(traces), device);
  auto const trace = snapshot.items(snapshot.items(traces)[static_cast<std::size_t>(chosen)]);
  position at{chosen, 0, reserved_before(snapshot, trace, chosen)};
  for (value const entry : trace) {
    ++at.entry;
    at.reserved += growth_of(snapshot, entry);
    read_entry(snapshot, entry, at, sink);
  }
}

}  // namespace millpond::detail

// What an allocator still holds when a few blocks outlive the rest and it has been trimmed.

#include "allocators/loads/script.hpp"
#include "allocators/tables/tables.hpp"
#include "harness/harness.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

namespace millpond::bench {
namespace {

/// Two are just past a size at which allocators change their method, and one is no round number.
constexpr std::array sizes{64_KiB,           1_MiB,  1_MiB + 4_KiB, 3_MiB, 9_MiB,
                           12_MiB + 256_KiB, 50_MiB, 300_MiB};

std::size_t count_of(std::size_t bytes_each) {
  return std::clamp<std::size_t>(2_GiB / bytes_each, 32, 400);
}

/// Each survivor is allocated after `others` blocks of another size, which are all freed in the
/// end.
script among_others(std::size_t survivor, std::size_t other, std::size_t others) {
  script_writer writer;
  std::vector<std::uint32_t> doomed;
  for (std::size_t left = count_of(survivor + (others * other)); left > 0; --left) {
    for (std::size_t i = 0; i < others; ++i) doomed.push_back(writer.allocate(other));
    writer.allocate(survivor);
  }
  for (std::uint32_t const slot : doomed) writer.free(slot);
  return writer.so_far();
}

/// A cache of equal entries fills, and 15 in 16 are evicted at random.
script after_eviction(std::size_t entry, bool follows_workspace) {
  script_writer writer;
  std::vector<std::uint32_t> entries(std::min<std::size_t>(8_GiB / entry, 1024));
  if (follows_workspace) writer.free(writer.allocate(16_GiB));
  for (std::uint32_t& slot : entries) slot = writer.allocate(entry);
  std::ranges::shuffle(entries, std::mt19937{});
  entries.resize(entries.size() * 15 / 16);
  for (std::uint32_t const slot : entries) writer.free(slot);
  return writer.so_far();
}

double reserved_over_live(subject const& allocator, script const& program) {
  std::vector<shared_stream> const streams = make_streams(allocator.streams, 1);
  auto const tested = allocator.make(std::nullopt);
  std::vector<block> slots(program.slots);
  absl::Cleanup const free = [&] { tested->free_all(streams.front().ref, slots); };
  tested->make_calls(program.cycle, streams, slots);
  streams.front().ref.synchronize();
  tested->trim();
  std::size_t live = 0;
  for (block const& each : slots) live += each.bytes;
  return static_cast<double>(tested->usage().reserved) / static_cast<double>(live);
}

void add_row(std::string const& row, std::function<script()> const& make_program) {
  for (subject const& allocator : general_allocators()) {
    if (!allocator.starts_empty || allocator.streams != stream_kind::raw) continue;
    add_measurement({"survivors", row, allocator.name}, [=](benchmark::State& state) {
      state.counters["reserved over live"] = reserved_over_live(allocator, make_program());
    });
  }
}

}  // namespace

void add_survivors_table() {
  for (std::size_t const size : sizes) {
    std::string const name = memory_amount{size}.describe();
    add_row(name + " among larger", [=] { return among_others(size, size * 7, 1); });
    if (size < 50_MiB) {
      add_row(name + " among 50MiB", [=] { return among_others(size, 50_MiB, 1); });
    }
    add_row(name + " among smaller", [=] { return among_others(size, size / 5, 8); });
    add_row(name + " after eviction", [=] { return after_eviction(size, false); });
    add_row(name + " after a workspace", [=] { return after_eviction(size, true); });
  }
}

}  // namespace millpond::bench

// What the allocators that start empty hold. A cap is given as a multiple of the peak of live
// bytes.

#include "allocators/tables/tables.hpp"
#include "harness/comparison_table.hpp"
#include "harness/harness.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <new>
#include <stdexcept>

namespace millpond::bench {
namespace {

double time_first_pass(subject const& allocator, log_load const& log, double cap) {
  auto const bytes = static_cast<std::size_t>(cap * static_cast<double>(log.peak_live_bytes()));
  return trial{allocator, log, bytes}.time_next();
}

/// By bisection, in steps of 0.001.
double least_cap(subject const& allocator, log_load const& log) {
  auto const cap_at = [](int steps) { return 1 + (steps * 0.001); };
  auto const finishes = [&](int steps) {
    try {
      time_first_pass(allocator, log, cap_at(steps));
      return true;
    } catch (std::bad_alloc const&) {
      return false;
    }
  };

  int too_low = 0;
  int enough = 16;
  while (!finishes(enough)) {
    if (cap_at(enough) > 8) throw std::runtime_error{"it finishes under no cap"};
    too_low = enough;
    enough *= 2;
  }
  while (enough - too_low > 1) {
    int const middle = (too_low + enough) / 2;
    (finishes(middle) ? enough : too_low) = middle;
  }
  return cap_at(enough);
}

void add_capped_pass(subject const& allocator, log_load const& log, double cap) {
  add_measurement({log.table(absl::StrCat("cap of ", cap)), log.name, allocator.name},
                  [=](benchmark::State& state) {
                    state.counters["first pass, ns per call"] =
                        time_first_pass(allocator, log, cap);
                  });
}

void add_ten_passes(subject const& allocator, log_load const& log) {
  add_measurement({log.table("ten passes"), log.name, allocator.name},
                  [=](benchmark::State& state) {
                    trial run{allocator, log};
                    for (int pass = 0; pass < 10; ++pass) run.time_next();
                    report_peak(state, allocator, run, log);
                  });
}

void add_long_run(subject const& allocator, log_load const& program) {
  add_measurement({program.table("long runs"), program.name, allocator.name},
                  [=](benchmark::State& state) {
                    trial run{allocator, program};
                    state.counters["ns per call"] = run.time_next();
                    report_peak(state, allocator, run, program);
                  });
}

double addresses_for_a_few_blocks(subject const& allocator) {
  shared_stream const stream = make_stream(allocator.streams);
  double const before = host_memory_in_use().addresses;
  auto const tested = allocator.make(std::nullopt);
  std::array<block, 3> slots;
  absl::Cleanup const free = [&] { tested->free_all(stream.ref, slots); };
  tested->make_calls(std::array<call, 3>{{{4_KiB, 0}, {2_MiB, 1}, {12_MiB, 2}}}, {&stream, 1},
                     slots);
  return host_memory_in_use().addresses - before;
}

}  // namespace

void add_footprint_tables() {
  for (subject const& allocator : general_allocators()) {
    if (!allocator.starts_empty || allocator.streams != stream_kind::raw) continue;
    add_measurement({"addresses", "three blocks", allocator.name}, [=](benchmark::State& state) {
      state.counters["GiB"] = addresses_for_a_few_blocks(allocator) / 1_GiB;
    });
  }
  for (log_load const& program : long_runs()) {
    for (subject const& allocator : general_allocators()) {
      if (allocator.streams == stream_kind::raw) add_long_run(allocator, program);
    }
  }
  for (log_load const& log : log_loads()) {
    for (subject const& allocator : general_allocators()) {
      if (!allocator.starts_empty || allocator.streams == stream_kind::legacy) continue;
      add_ten_passes(allocator, log);
      add_capped_pass(allocator, log, 1.05);
      add_measurement({log.table("least cap"), log.name, allocator.name},
                      [=](benchmark::State& state) {
                        state.counters["over peak live"] = least_cap(allocator, log);
                      });
    }
  }
}

}  // namespace millpond::bench

// The pool beside every peer, with no cap.

#include "allocators/tables/tables.hpp"
#include "harness/harness.hpp"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace millpond::bench {
namespace {

void report_slow_calls(benchmark::State& state, trial& run) {
  state.counters["99.9th percentile, ns"] = run.time_slow_calls(0.999);
}

void add_log_row(log_load const& log) {
  std::vector<subject> allocators = general_allocators();
  allocators.insert(allocators.begin() + 1, ours_from_c());
  for (subject const& allocator : allocators) {
    add_measurement({log.table("logs"), log.name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, log};
      double const first_pass = run.time_one_batch();
      if (allocator.starts_empty) {
        state.counters["first pass, ns per call"] = first_pass;
        state.counters["peak reserved over peak live"] =
            static_cast<double>(run.peak_reserved()) / static_cast<double>(log.peak_live_bytes());
      }
      report_warm_time(state, run);
      report_slow_calls(state, run);
    });
  }
}

void add_one_thread_row(load const& work, bool with_slow_calls) {
  for (subject const& allocator : general_allocators()) {
    if (!can_run(allocator, work)) continue;
    add_measurement({"one thread", work.name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, work};
      report_warm_time(state, run);
      if (with_slow_calls) report_slow_calls(state, run);
    });
  }
}

/// Without what `malloc` holds idle.
double resident_bytes() {
  malloc_trim(0);
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream{"/proc/self/statm"} >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void add_live_blocks_row(std::size_t live) {
  load const work = churn_load(std::to_string(live), {.live = live, .largest = 4_KiB});
  for (subject const& allocator : ours("pool")) {
    if (allocator.streams != stream_kind::owned) continue;
    add_measurement({"live blocks", work.name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, work};
      double const before = resident_bytes();
      report_warm_time(state, run);
      state.counters["host bytes a block"] =
          (resident_bytes() - before) / static_cast<double>(live);
    });
  }
}

}  // namespace

void add_speed_tables() {
  for (log_load const& log : log_loads()) add_log_row(log);

  add_one_thread_row(pair_load(), true);
  add_one_thread_row(churn_load("churn, 1000 live", {.live = 1000, .largest = 16_MiB}), true);
  // The percentile would take RMM's pool and arena seconds here.
  add_one_thread_row(churn_load("churn, 20000 live", {.live = 20'000}), false);
  add_one_thread_row(churn_load("8 streams, freed on the next", {.live = 1000, .streams = 8}),
                     true);

  for (load const& work :
       {threads_load(1), threads_load(8),
        churn_load("1 thread, to 16 MiB", {.live = 200, .largest = 16_MiB}),
        churn_load("8 threads, to 16 MiB", {.live = 200, .largest = 16_MiB, .threads = 8}),
        churn_load("8 threads on one stream",
                   {.live = 200, .threads = 8, .threads_share_streams = true}),
        handover_load()}) {
    add_speed_row("threads", work, general_allocators());
  }
  for (bool const time_the_streams : {false, true}) {
    add_speed_row("tasks", task_load(time_the_streams), general_allocators());
  }
  for (std::size_t live = 1000; live <= 1'000'000; live *= 10) add_live_blocks_row(live);
}

}  // namespace millpond::bench

// The pool beside every peer, with no cap.

#include "allocators/tables/tables.hpp"
#include "harness/harness.hpp"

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
      double const first_pass = run.time_next();
      state.counters["first pass, ns per call"] = first_pass;
      if (allocator.starts_empty) state.counters["first pass from empty, ns per call"] = first_pass;
      report_peak(state, allocator, run, log);
      state.counters["second pass, ns per call"] = run.time_next();
    });
  }
}

void add_slow_calls_row(log_load const& log) {
  for (subject const& allocator : general_allocators()) {
    add_measurement({log.table("slow calls"), log.name, allocator.name},
                    [=](benchmark::State& state) {
                      trial run{allocator, log};
                      run.time_next();
                      report_slow_calls(state, run);
                    });
  }
}

/// A young program's calls, before any allocator has settled, and its later ones.
void add_early_calls_row(std::string const& name, churn shape) {
  shape.calls = 310'000;
  load const work = churn_load(name, shape);
  for (subject const& allocator : general_allocators()) {
    if (!can_run(allocator, work)) continue;
    add_measurement({"never repeating", name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, work};
      run.time_next(20'000);
      state.counters["calls 20,000 to 30,000, ns"] = run.time_next(10'000);
      state.counters["calls 30,000 to 300,000, ns"] = run.time_next(270'000);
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

void add_live_blocks_row(std::size_t live) {
  load const work = churn_load(std::to_string(live), {.live = live, .largest = 4_KiB});
  for (subject const& allocator : ours("pool")) {
    if (allocator.streams != stream_kind::owned) continue;
    add_measurement({"live blocks", work.name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, work};
      double const before = host_memory_in_use().resident;
      report_warm_time(state, run);
      state.counters["host bytes a block"] =
          (host_memory_in_use().resident - before) / static_cast<double>(live);
    });
  }
}

}  // namespace

void add_speed_tables() {
  for (log_load const& log : log_loads()) {
    add_log_row(log);
    add_slow_calls_row(log);
  }
  add_early_calls_row("churn, 1000 live", {.live = 1000, .largest = 16_MiB});
  add_early_calls_row("8 streams, freed on the next", {.live = 1000, .streams = 8});

  add_one_thread_row(pair_load(), true);
  add_one_thread_row(churn_load("churn, 1000 live", {.live = 1000, .largest = 16_MiB}), true);
  // The percentile would take RMM's pool and arena seconds here.
  add_one_thread_row(churn_load("churn, 20000 live", {.live = 20'000}), false);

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

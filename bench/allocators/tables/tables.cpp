#include "allocators/tables/tables.hpp"

#include "harness/harness.hpp"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace millpond::bench {

void report_warm_time(benchmark::State& state, trial& run) {
  warm_time const time = run.time_warm_calls();
  state.counters["ns per call"] = time.ns_per_call;
  state.SetLabel(std::to_string(time.calls) + " calls timed");
}

void add_speed_row(std::string const& table, load const& work,
                   std::vector<subject> const& subjects) {
  for (subject const& allocator : subjects) {
    if (!can_run(allocator, work)) continue;
    add_measurement({table, work.name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, work};
      report_warm_time(state, run);
    });
  }
}

void add_second_pass_row(std::string const& table, log_load const& log,
                         std::vector<subject> const& subjects) {
  for (subject const& allocator : subjects) {
    add_measurement({log.table(table), log.name, allocator.name}, [=](benchmark::State& state) {
      trial run{allocator, log};
      run.time_next();
      state.counters["second pass, ns per call"] = run.time_next();
    });
  }
}

void report_peak(benchmark::State& state, subject const& allocator, trial const& run,
                 log_load const& log) {
  if (!allocator.starts_empty) return;
  state.counters["peak reserved over peak live"] =
      static_cast<double>(run.peak_reserved()) / static_cast<double>(log.peak_live_bytes());
}

host_memory host_memory_in_use() {
  malloc_trim(0);
  host_memory pages{};
  std::ifstream{"/proc/self/statm"} >> pages.addresses >> pages.resident;
  auto const page_size = static_cast<double>(sysconf(_SC_PAGESIZE));
  return {pages.addresses * page_size, pages.resident * page_size};
}

void add_benchmarks() {
  add_speed_tables();
  add_scaling_tables();
  add_footprint_tables();
  add_survivors_table();
  add_layer_tables();
  add_device_work_tables();
  add_floor_table();
}

}  // namespace millpond::bench

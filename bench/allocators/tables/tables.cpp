#include "allocators/tables/tables.hpp"

#include "harness/harness.hpp"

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

void add_benchmarks() {
  add_speed_tables();
  add_scaling_tables();
  add_footprint_tables();
  add_layer_tables();
  add_device_work_tables();
  add_floor_table();
}

}  // namespace millpond::bench

#pragma once

#include "allocators/trial.hpp"

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

namespace millpond::bench {

/// Sets the figure "ns per call", and labels the run with the number of calls that were timed.
void report_warm_time(benchmark::State& state, trial& run);
/// A row of that figure, with each subject that can run the load.
void add_speed_row(std::string const& table, load const& work,
                   std::vector<subject> const& subjects);

/// A row of the time of a log's second pass.
void add_second_pass_row(std::string const& table, log_load const& log,
                         std::vector<subject> const& subjects);
/// Sets the figure "peak reserved over peak live", if the allocator starts empty.
void report_peak(benchmark::State& state, subject const& allocator, trial const& run,
                 log_load const& log);

/// Of this process.
struct host_memory {
  double addresses;
  double resident;  ///< Without what `malloc` holds idle.
};
[[nodiscard]] host_memory host_memory_in_use();

void add_speed_tables();
void add_scaling_tables();
void add_footprint_tables();
void add_survivors_table();
void add_layer_tables();
void add_device_work_tables();
void add_floor_table();

}  // namespace millpond::bench

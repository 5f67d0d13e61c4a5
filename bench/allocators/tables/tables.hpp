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

void add_speed_tables();
void add_scaling_tables();
void add_footprint_tables();
void add_layer_tables();
void add_device_work_tables();
void add_floor_table();

}  // namespace millpond::bench

#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

/// The `main` of every benchmark program. It runs on the simulated device if there is no GPU, and
/// ends by printing each benchmark named TABLE/ROW/COLUMN as a cell of a table.
///
/// Each counter of a benchmark is a figure with a table of its own; with no counter, the figure is
/// the real time of an iteration. Lower is better. A column whose name starts with "millpond" is
/// ours, and is given as a ratio to the best of the others.
namespace millpond::bench {

/// Each program defines this. It is called once the device is chosen, and may be empty in a program
/// that registers with Google Benchmark's macros.
void add_benchmarks();

struct cell {
  std::string table;
  std::string row;
  std::string column;
};

/// Registers a function that runs once, does its own timing, and sets `state.counters`. If it
/// throws, the cell has failed.
void add_measurement(cell const& where, std::function<void(benchmark::State&)> measure);

template <class Work>
[[nodiscard]] double milliseconds_of(Work work) {
  auto const start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
      .count();
}

/// The value that `fraction` of the values, of which there is at least one, lie below.
[[nodiscard]] double quantile(std::vector<double> values, double fraction);
[[nodiscard]] inline double median(std::vector<double> const& values) {
  return quantile(values, 0.5);
}

}  // namespace millpond::bench

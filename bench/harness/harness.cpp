#include "harness/harness.hpp"

#include "harness/comparison_table.hpp"

#include <millpond/driver/device.hpp>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <utility>

namespace millpond::bench {
namespace {

// Google Benchmark renamed this field in 1.8.
template <class Run>
bool has_failed(Run const& run) {
  if constexpr (requires { run.skipped; }) {
    return static_cast<bool>(run.skipped);
  } else {
    return run.error_occurred;
  }
}

/// Shows each run on standard error as it ends, and the tables on standard output.
class table_reporter final : public benchmark::ConsoleReporter {
 public:
  table_reporter() : ConsoleReporter{OO_None} { SetOutputStream(&std::cerr); }

  void ReportRuns(std::vector<Run> const& runs) override {
    ConsoleReporter::ReportRuns(runs);
    runs_.insert(runs_.end(), runs.begin(), runs.end());
  }

  void Finalize() override {
    // They may have run in a random order.
    std::ranges::stable_sort(runs_, {}, [](Run const& run) {
      return std::pair{run.family_index, run.per_family_instance_index};
    });
    for (Run const& run : runs_) {
      if (run.run_type == Run::RT_Iteration) record(run);
    }
    for (comparison_table& table : tables_) {
      for (cell const& failed : failures_) {
        if (table.title().starts_with(failed.table + ": ")) {
          table.add_failure(failed.row, failed.column);
        }
      }
      std::cout << '\n' << table.markdown();
    }
  }

  [[nodiscard]] bool ours_failed() const {
    return std::ranges::any_of(failures_, is_ours, &cell::column);
  }

 private:
  void record(Run const& run) {
    std::vector<std::string> const path = absl::StrSplit(run.run_name.function_name, '/');
    if (path.size() != 3) return;
    cell where{path[0], path[1], path[2]};
    if (!run.run_name.args.empty()) absl::StrAppend(&where.row, " ", run.run_name.args);

    if (has_failed(run)) {
      failures_.push_back(where);
    } else if (run.counters.empty()) {
      add(where, benchmark::GetTimeUnitString(run.time_unit), run.GetAdjustedRealTime());
    } else {
      for (auto const& [figure, counter] : run.counters) add(where, figure, counter.value);
    }
  }

  void add(cell const& where, std::string const& figure, double value) {
    std::string const title = absl::StrCat(where.table, ": ", figure);
    auto table = std::ranges::find(tables_, title, &comparison_table::title);
    if (table == tables_.end()) table = tables_.emplace(table, title);
    table->add(where.row, where.column, value);
  }

  std::vector<Run> runs_;
  std::vector<comparison_table> tables_;
  std::vector<cell> failures_;
};

}  // namespace

void add_measurement(cell const& where, std::function<void(benchmark::State&)> measure) {
  auto const run_once = [measure = std::move(measure)](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        measure(state);
      } catch (std::exception const& error) {
        state.SkipWithError(error.what());
      }
    }
  };
  std::string const name = absl::StrCat(where.table, "/", where.row, "/", where.column);
  benchmark::RegisterBenchmark(name.c_str(), run_once)
      ->Iterations(1)
      ->Unit(benchmark::kMillisecond);
}

double quantile(std::vector<double> values, double fraction) {
  auto const rank = static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size()));
  auto const chosen = std::min(values.begin() + rank, values.end() - 1);
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

}  // namespace millpond::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return EXIT_FAILURE;

  if (std::getenv("MILLPOND_DEVICE") == nullptr && !millpond::gpu_is_available()) {
    std::cerr << "There is no GPU: millpond runs alone, on the simulated device.\n";
    millpond::select_device("simulated");
  }
  benchmark::AddCustomContext("device", millpond::device_name());
  millpond::bench::add_benchmarks();

  millpond::bench::table_reporter reporter;
  bool const any_matched = benchmark::RunSpecifiedBenchmarks(&reporter) != 0;
  benchmark::Shutdown();
  return any_matched && !reporter.ours_failed() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (std::exception const& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}

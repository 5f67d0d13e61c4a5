// The logs under a cap, which is given as a multiple of the peak of live bytes.

#include "allocators/tables/tables.hpp"
#include "harness/comparison_table.hpp"
#include "harness/harness.hpp"

#include <absl/strings/str_cat.h>

#include <new>
#include <stdexcept>

namespace millpond::bench {
namespace {

double time_first_pass(subject const& allocator, log_load const& log, double cap) {
  auto const bytes = static_cast<std::size_t>(cap * static_cast<double>(log.peak_live_bytes()));
  return trial{allocator, log, bytes}.time_one_batch();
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

}  // namespace

void add_footprint_tables() {
  for (log_load const& log : log_loads()) {
    for (subject const& allocator : general_allocators()) {
      if (!allocator.starts_empty || allocator.streams == stream_kind::legacy) continue;
      if (is_ours(allocator.name)) add_capped_pass(allocator, log, 1.06);
      add_capped_pass(allocator, log, 1.05);
      add_measurement({log.table("least cap"), log.name, allocator.name},
                      [=](benchmark::State& state) {
                        state.counters["over peak live"] = least_cap(allocator, log);
                      });
    }
  }
}

}  // namespace millpond::bench

#include "containers/library.hpp"
#include "harness/harness.hpp"

#include <absl/strings/str_cat.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace millpond::bench {
namespace {

double seconds_to_compile(char const* header) {
  auto const start = std::chrono::steady_clock::now();
  char const* const command =
      "\"$MILLPOND_BENCH_COMPILER\" -std=c++20 -O2 -x c++ -c -o /dev/null -";
  std::FILE* const source = popen(command, "w");  // NOLINT(bugprone-command-processor)
  if (source == nullptr) throw std::runtime_error{"cannot start the compiler"};
  std::fprintf(source, "#include <%s>\n", header);
  if (pclose(source) != 0) throw std::runtime_error{absl::StrCat(header, " does not compile")};
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

void add_compile_time(char const* name, char const* header, char const* folders) {
  add_measurement({"compile", "a file that includes device_uvector.hpp", name},
                  [=](benchmark::State& state) {
                    setenv("MILLPOND_BENCH_COMPILER", MILLPOND_BENCH_COMPILER, 1);
                    setenv("CPATH", folders, 1);
                    state.counters["s"] = seconds_to_compile(header);
                  });
}

}  // namespace

void add_compile_times() {
  add_compile_time("millpond", "millpond/containers/device_uvector.hpp", MILLPOND_BENCH_INCLUDE);
#ifdef MILLPOND_BENCH_RMM_INCLUDE
  add_compile_time("RMM", "rmm/device_uvector.hpp", MILLPOND_BENCH_RMM_INCLUDE);
#endif
}

}  // namespace millpond::bench

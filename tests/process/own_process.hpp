#pragma once

#include "support/test_device.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/core/resource_ref.hpp>
#include <millpond/core/units.hpp>

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <iostream>

namespace millpond::test {

inline constexpr unsigned seconds_that_are_a_hang = 60;

/// One of each pool and upstream that works on every GPU.
inline constexpr std::array stacks_that_outlast_resets{
    "pool | virtual",
    "pool | async",
    "binning | pool | virtual",
    "scratch | pool | virtual",
    "cuda",
    "virtual",
    "async",
    "managed",
    "pinned",
    "statistics | limiting(1GiB) | pool | virtual"};
inline constexpr std::array stacks_that_a_reset_empties{
    "pool | cuda",    "pool | pinned",         "pool | managed",          "arena(16MiB)",
    "scratch | cuda", "binning | pool | cuda", "statistics | pool | cuda"};

[[nodiscard]] inline std::vector<char const*> all_stacks() {
  std::vector<char const*> all{stacks_that_outlast_resets.begin(),
                               stacks_that_outlast_resets.end()};
  all.insert(all.end(), stacks_that_a_reset_empties.begin(), stacks_that_a_reset_empties.end());
  return all;
}

/// Takes a block, has kernels write and check it, and frees it.
inline void use(resource_ref resource, stream_ref stream, std::size_t bytes = 1_MiB) {
  void* const block = resource.allocate(stream, bytes);
  write(stream, block, bytes, 7);
  check(stream, block, bytes, 7);
  resource.deallocate(stream, block, bytes);
}

/// Runs `body` in a new process, which then exits as a program does. It fails on a failed
/// expectation, a crash or a hang.
inline void run_in_own_process(std::function<void()> const& body) {
  auto const run_and_exit = [&] {
    alarm(seconds_that_are_a_hang);
    body();
    auto const& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int part = 0; part < result.total_part_count(); ++part) {
      std::cerr << result.GetTestPartResult(part);
    }
    std::exit(result.Failed() ? EXIT_FAILURE : EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe)
  };
  // These processes end with threads, and what those hold, cut short.
  setenv("LSAN_OPTIONS", "detect_leaks=0", 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace millpond::test

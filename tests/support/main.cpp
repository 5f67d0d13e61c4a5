#include "support/backend.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/core/errors.hpp>
#include <millpond/driver/device.hpp>

#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

namespace {

/// Fails each test that leaves a fault or a report behind.
class leftovers_listener final : public testing::EmptyTestEventListener {
  void OnTestEnd(testing::TestInfo const& /*test*/) override {
    if (millpond::device_is_simulated()) millpond::detail::simulated::end_failure();
    try {
      for (auto const& fault : millpond::test::take_faults()) ADD_FAILURE() << "fault: " << fault;
    } catch (millpond::cuda_error const& error) {
      ADD_FAILURE() << "the test's work did not finish: " << error.what();
    }
    for (auto const& report : millpond::test::take_reports()) {
      ADD_FAILURE() << "report: " << report.message;
    }
  }
};

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far
int main(int argc, char** argv) {
  constexpr int skipped = 77;
  // Streams that share a hardware queue would wait behind each other's stalls.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  // CUDA does not work in the child of a fork.
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  testing::InitGoogleMock(&argc, argv);
  if (::testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();

  try {
    millpond::test::prepare_device();
  } catch (std::exception const& error) {
    std::cerr << error.what() << '\n';
    bool const may_skip = std::getenv("MILLPOND_REQUIRE_GPU") == nullptr &&
                          dynamic_cast<millpond::cuda_error const*>(&error) != nullptr &&
                          !millpond::gpu_is_available();
    return may_skip ? skipped : EXIT_FAILURE;
  }
  // This is how the library knows compute-sanitizer, which has attached by now.
  if (std::getenv("MILLPOND_TEST_USUAL_POOLS") != nullptr)
    unsetenv("NV_SANITIZER_INJECTION_PORT_BASE");
  millpond::test::keep_reports();
  testing::UnitTest::GetInstance()->listeners().Append(new leftovers_listener);
  return RUN_ALL_TESTS();
}
// NOLINTEND(concurrency-mt-unsafe)

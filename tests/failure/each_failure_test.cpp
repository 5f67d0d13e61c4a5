#include "failure/scenarios.hpp"
#include "support/simulated_controls.hpp"
#include "support/validate_pools.hpp"

#include <millpond/adaptors/failure_callback_adaptor.hpp>
#include <millpond/adaptors/limiting_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/stream_allocator.hpp>
#include <millpond/upstream/callback_resource.hpp>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

namespace millpond::test {
namespace {

namespace simulated = detail::simulated;
using ::testing::AnyOf;
using ::testing::IsEmpty;

constexpr std::array failure_kinds{
    failure_kind{"a driver call", culprit::driver, duration::once},
    failure_kind{"the driver, from then on", culprit::driver, duration::for_good},
    failure_kind{"device memory", culprit::full_device, duration::once},
    failure_kind{"device memory, from then on", culprit::full_device, duration::for_good},
    failure_kind{"an upstream call", culprit::upstream, duration::once},
    failure_kind{"upstream's memory", culprit::full_upstream, duration::once},
    failure_kind{"upstream's memory, from then on", culprit::full_upstream, duration::for_good},
    failure_kind{"a host allocation", culprit::host, duration::once},
    failure_kind{"host memory, for one call", culprit::host, duration::rest_of_call},
    failure_kind{"host memory, from then on", culprit::host, duration::for_good}};

/// `MILLPOND_FAILURE_STRIDE=N` fails only every Nth call, for a slow build.
std::size_t stride() {
  char const* const given =
      std::getenv("MILLPOND_FAILURE_STRIDE");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::max(std::stoul(given), 1UL) : 1;
}

/// The stack `top | bottom`, where `bottom` is the upstream that may fail.
struct subject {
  char const* top;
  char const* bottom;
  /// Small where the simulated device has to touch the memory.
  std::size_t unit = 1_MiB;
  /// Goes between them, if it cannot be said in text.
  any_resource (*wrap)(any_resource const&) = nullptr;

  [[nodiscard]] any_resource make(injector const& failure) const {
    any_resource stack{failure.as_upstream(make_resource(bottom).share())};
    if (wrap != nullptr) stack = wrap(stack);
    return *top == '\0' ? stack : make_resource(top, stack);
  }
  friend std::ostream& operator<<(std::ostream& out, subject const& shown) {
    return out << shown.top << (shown.wrap != nullptr ? " | (code) | " : " | ") << shown.bottom;
  }
};

/// Once the library has given back what it keeps for the whole process.
simulated::live_objects settled_objects() {
  finish_all_work();
  default_pinned_resource().trim();
  return simulated::count_live_objects();
}

std::string describe(simulated::live_objects const& live) {
  return absl::StrCat(live.streams, " streams, ", live.events, " events, ", live.pages, " pages, ",
                      live.mappings, " mappings, ", live.reservations, " reservations, ",
                      live.allocations, " allocations, ", live.driver_pools, " driver pools, ",
                      live.device_bytes, " bytes");
}

class each_failure : public ::testing::TestWithParam<subject> {
 protected:
  void run(void (*scenario)(setting const&), bool survives_dead_driver = true) {
    scenario_ = scenario;
    static_cast<void>(detail::service_stream(0));
    static_cast<void>(current_device_resource());
    before_ = settled_objects();

    std::size_t failures = 0;
    for (failure_kind const& kind : failure_kinds) {
      if (!survives_dead_driver && kind.at == culprit::driver && kind.persists()) continue;
      for (std::size_t nth = 1 + (failures % stride()); fail(kind, nth); nth += stride())
        ++failures;
    }
    EXPECT_NE(failures, 0U);
    RecordProperty("failures", std::to_string(failures));
  }

  stream_set streams_;

 private:
  /// Returns whether to go on to the next call.
  bool fail(failure_kind kind, std::size_t nth) {
    if (HasFailure()) return false;
    SCOPED_TRACE(absl::StrCat("failing ", kind.name, ", at number ", nth));
    injector failure{kind, nth};
    EXPECT_NO_THROW(run_once(failure, kind.persists()));
    failure.end();
    std::string const failed = failure.failed_call();
    SCOPED_TRACE(failed);

    EXPECT_TRUE(!failed.empty() || failure.first_error().empty()) << failure.first_error();
    EXPECT_THAT(take_faults(), IsEmpty());
    for (kept_report const& report : take_reports()) {
      EXPECT_THAT(report.kind, AnyOf(report_kind::failed_call, report_kind::failed_write))
          << report.message;
    }
    expect_nothing_left(failed);
    return !failed.empty();
  }

  void run_once(injector& failure, bool persists) const {
    std::optional<any_resource> stack;
    if (!failure.attempt([&] { stack.emplace(GetParam().make(failure)); })) return;
    scenario_({failure, *stack, streams_, GetParam().unit});
    // A single failure that is yet to come falls on the stack's destruction.
    if (persists || !failure.failed_call().empty()) {
      failure.end();
      SCOPED_TRACE(failure.failed_call());
      expect_whole(*stack);
    }
    failure.attempt([&] { stack.reset(); });
  }

  void expect_whole(any_resource const& stack) const {
    validate_pools(stack);
    EXPECT_EQ(stack.usage().live, 0U);
    if (auto const limit = find_layer<limiting_adaptor>(stack)) {
      EXPECT_EQ(limit->used(), 0U);
    }
    // All that a capped stack has.
    std::size_t const bytes = most_units * GetParam().unit;
    void* const block = stack.allocate(streams_.other, bytes);
    write(streams_.other, block, bytes, 99);
    stack.deallocate(streams_.other, block, bytes);
    stack.trim();
    validate_pools(stack);
    if (!stack.describe().starts_with("arena")) {
      EXPECT_EQ(stack.usage().reserved, 0U);
    }
  }

  void expect_nothing_left(std::string const& failed) {
    // A handle that CUDA refuses to destroy stays; memory never does.
    if (failed == "destroy_event") before_.events = settled_objects().events;
    if (failed == "destroy_stream") before_.streams = settled_objects().streams;
    // What a graph held goes back on a thread of the library's.
    auto const deadline = std::chrono::steady_clock::now() + std::chrono::seconds{5};
    while (settled_objects() != before_ && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    EXPECT_EQ(describe(settled_objects()), describe(before_));
  }

  void (*scenario_)(setting const&) = nullptr;
  simulated::live_objects before_;
};

TEST_P(each_failure, among_streams) { run(scenarios::streams); }
TEST_P(each_failure, among_many_blocks) { run(scenarios::many_blocks); }
TEST_P(each_failure, in_a_graph) {
  run(scenarios::graphs, false);  // a driver that does nothing can neither follow nor end a capture
}

TEST_P(each_failure, in_setting_up) { run(scenarios::setting_up, false); }

using each_failure_in_sleep = each_failure;

TEST_P(each_failure_in_sleep, loses_nothing) {
  run(scenarios::sleeping, false);  // nor wait for a copy to the host
}

class each_failure_in_containers : public each_failure {
  /// A first run makes the staging memory, which lasts as long as the process.
  void SetUp() override {
    injector never{failure_kinds.front(), 1};
    never.end();
    scenarios::containers({never, make_resource("cuda"), streams_, 1});
  }
};

TEST_P(each_failure_in_containers, leaves_their_contents) {
  run(scenarios::containers, false);  // nor wait for a copy to the caller's memory
}

constexpr char const* capped_pool = "pool(max=80MiB)";

INSTANTIATE_TEST_SUITE_P(upstreams, each_failure,
                         ::testing::Values(subject{"", "cuda"}, subject{"", "virtual"},
                                           subject{"", "async"}, subject{"", "managed", 256},
                                           subject{"", "pinned", 256}, subject{"", "system", 256}));

INSTANTIATE_TEST_SUITE_P(
    pools, each_failure,
    ::testing::Values(subject{"", capped_pool}, subject{capped_pool, "cuda"},
                      subject{"", "pool(max=80MiB, keep=0)"}, subject{"pool(initial=8MiB)", "pool"},
                      subject{"arena(256MiB)", "cuda"},
                      subject{"fixed_size(80KiB, blocks_per_chunk=2)", "cuda", 1_KiB},
                      subject{"binning(min=1KiB, max=4KiB, up_to=32KiB, bin=pool)", "cuda", 1_KiB},
                      subject{"scratch(chunk=32KiB)", "cuda", 1_KiB},
                      subject{"pool", "cuda", 1_MiB, [](any_resource const& below) -> any_resource {
                                return callback_resource{
                                    [below](auto... request) { return below.allocate(request...); },
                                    [below](auto... block) { below.deallocate(block...); }};
                              }}));

INSTANTIATE_TEST_SUITE_P(
    adaptors, each_failure,
    ::testing::Values(subject{"statistics | limiting(80MiB) | thread_safe | tracking(stacks)",
                              capped_pool},
                      subject{"flight_recorder(/dev/null, calls=4, signal=none)", "pool", 256},
                      subject{"logging(/dev/null, auto_flush) | aligned(4KiB)", "pool"},
                      subject{"fallback(to=cuda) | limiting(2KiB)", "pool", 256},
                      subject{"prefetch(read_mostly)", "pool | managed", 256},
                      subject{"guard(quarantine=8KiB)", "pool", 256},
                      subject{"", "pool", 1_MiB, [](any_resource const& below) -> any_resource {
                                return failure_callback_adaptor{
                                    limiting_adaptor{below, 1_GiB}.reserve(80_MiB),
                                    [](auto...) { return false; }};
                              }}));

INSTANTIATE_TEST_SUITE_P(sleep, each_failure_in_sleep,
                         ::testing::Values(subject{"", capped_pool},
                                           subject{"guard(quarantine=8KiB) | thread_safe", "pool",
                                                   256}));

INSTANTIATE_TEST_SUITE_P(containers, each_failure_in_containers,
                         ::testing::Values(subject{"tracking", "pool", 256},
                                           subject{"", "cuda", 256}));

}  // namespace
}  // namespace millpond::test

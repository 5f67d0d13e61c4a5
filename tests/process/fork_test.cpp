#include "process/own_process.hpp"

#include <millpond/adaptors/tracking_adaptor.hpp>
#include <millpond/config/device_resource.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_uvector.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <sys/wait.h>

#include <list>
#include <optional>
#include <thread>

namespace millpond::test {
namespace {

bool is_refused(std::function<void()> const& call) {
  try {
    call();
  } catch (cuda_error const& error) {
    return std::string_view{error.what()}.find("child of a fork") != std::string_view::npos;
  }
  return false;
}

/// What a child inherits, with threads that keep taking its locks.
struct busy_parent {
  busy_parent() {
    values->fill(5);
    for (int thread = 0; thread < 2; ++thread) {
      repeat([stack = *stack, on = shared->ref()] {
        stack.deallocate(on, stack.allocate(on, 256), 256);
      });
    }
    repeat([stack = *stack] { stack.trim(); });
    repeat([] { reset_current_device_resource(); });
    repeat([] { stream const brief; });
    // Large enough to be shared among copy threads.
    repeat([host = std::vector<char>(8_MiB), stack = *stack] {
      device_uvector<char>{host.size(), stream_ref::per_thread(), stack}.copy_from_host(host);
    });
  }

  void repeat(std::function<void()> step) {
    threads.emplace_back([step = std::move(step)](std::stop_token const& stop) {
      while (!stop.stop_requested()) step();
    });
  }

  /// Returns the number of the first call that was not refused, or zero.
  int act_as_child() {
    std::function<void()> const calls[] = {
        [&] { std::ignore = stack->allocate(*shared, 256); },
        [&] { std::ignore = stack->allocate_sync(1_GiB); },
        [&] { stack->trim(); },
        [&] { stack->sleep(); },
        [&] { stack->wake(); },
        [] { sleep_devices(); },
        [&] { std::ignore = stack->usage(); },
        [&] { stack->record_use(values->data(), *shared); },
        [&] { std::ignore = values->element(0); },
        [&] { values->resize(1_MiB); },
        [&] { shared->synchronize(); },
        [&] { std::ignore = find_layer<tracking_adaptor>(*stack).value().outstanding(); },
        [&] { find_layer<pool_resource>(*stack).value().reset_peaks(); },
        [] { std::ignore = current_device_resource(); },
        [] { std::ignore = per_device_resource(0); },
        [] { std::ignore = make_resource("pool"); },
        [] { stream const another; }};
    for (std::size_t call = 0; call < std::size(calls); ++call) {
      if (!is_refused(calls[call])) return static_cast<int>(call) + 1;
    }
    values.reset();
    shared.reset();
    stack.reset();
    lone_pool.reset();
    return 0;
  }

  std::optional<any_resource> stack = make_resource("logging(/dev/null) | tracking | pool");
  std::optional<any_resource> lone_pool = make_resource("pool(initial=2MiB)");
  std::optional<stream> shared{std::in_place};
  std::optional<device_uvector<int>> values{std::in_place, 1000, *shared, *stack};
  std::list<std::jthread> threads;
};

TEST(fork, after_first_use_gives_the_child_clear_errors_and_leaves_the_parent_whole) {
  run_in_own_process([] {
    set_report_handler([](report const& /*fault*/) { std::abort(); });
    bool const is_simulated = device_is_simulated();
    busy_parent parent;
    for (int round = 0; round < 30; ++round) {
      pid_t const child = fork();
      if (child == 0) {
        alarm(seconds_that_are_a_hang / 4);
        int const verdict = parent.act_as_child();
        if (!is_simulated) std::_Exit(verdict);  // CUDA's own exit handlers are not for a child
        std::exit(verdict);                      // NOLINT(concurrency-mt-unsafe)
      }
      int status = -1;
      ASSERT_EQ(waitpid(child, &status, 0), child);
      ASSERT_EQ(status, 0) << "exit code " << WEXITSTATUS(status) << ", signal "
                           << WTERMSIG(status);
    }
    parent.threads.clear();
    EXPECT_THAT(parent.values->to_host(), testing::Each(5));
  });
}

}  // namespace
}  // namespace millpond::test

#include "process/own_process.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/adaptors/logging_adaptor.hpp>
#include <millpond/config/make_resource.hpp>
#include <millpond/containers/device_buffer.hpp>
#include <millpond/containers/pinned_vector.hpp>
#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/pools/pool_resource.hpp>

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <list>
#include <thread>

namespace millpond::test {
namespace {

using testing::HasSubstr;

struct holdings {
  void fill() {
    for (char const* const text : all_stacks()) {
      for (stream_ref const on : {stream_ref::per_thread(), streams.emplace_back().ref()}) {
        any_resource const stack = make_resource(text);
        use(stack, on);
        write(on, buffers.emplace_back(1_MiB, on, stack).data(), 1_MiB, 1);
      }
    }
    buffers.emplace_back(1_MiB, stream_ref::legacy());
    pinned.emplace_back(100, stream_ref::legacy());
  }

  std::list<stream> streams;
  std::list<device_buffer> buffers;
  std::list<pinned_vector<int>> pinned;
};

// Made before CUDA starts, and so destroyed after it has shut down.
holdings static_holdings;
thread_local holdings thread_holdings;

TEST(exit, finds_static_and_thread_local_resources_and_containers_alive) {
  run_in_own_process([] {
    set_report_handler([](report const& fault) {
      std::cerr << fault.message << '\n';
      std::abort();
    });
    if (device_is_simulated()) std::atexit(&detail::simulated::shut_down);
    static_holdings.fill();
    thread_holdings.fill();
    std::thread{[] { thread_holdings.fill(); }}.join();
  });
}

TEST(exit, finds_a_graph_a_capture_and_a_busy_thread_alive) {
  run_in_own_process([] {
    static any_resource const pool = make_resource("pool");
    static stream const captured{stream_flags::non_blocking};
    begin_capture(captured);
    use(pool, captured);
    launch(*new graph{end_capture(captured)}, captured);
    begin_capture(captured);
    use(pool, captured);
    std::thread{[shared = pool, own = stream{stream_flags::non_blocking}] {
      try {
        for (;;) shared.deallocate(own, shared.allocate(own, 1_KiB), 1_KiB);
      } catch (cuda_error const& error) {
        std::cerr << error.what() << '\n';  // CUDA has shut down
      }
    }}.detach();
  });
}

TEST(thread_end, leaves_what_the_thread_had_cached_to_others) {
  constexpr std::size_t cap = 64_MiB;
  for (char const* const text : {"pool(max=64MiB) | virtual", "arena(64MiB)"}) {
    SCOPED_TRACE(text);
    any_resource const pool = make_resource(text);
    // More threads than a pool keeps caches for. The first ones end with frees unfenced.
    for (int thread = 0; thread < 300; ++thread) {
      std::thread{[&] {
        for (int call = thread < 4 ? 200 : 1; call > 0; --call) use(pool, stream_ref::per_thread());
      }}.join();
    }
    use(pool, stream_ref::legacy(), cap);
    EXPECT_EQ(pool.usage().live, 0U);
  }
}

TEST(full_disk, ends_the_log_with_one_report_while_allocation_goes_on) {
  run_in_own_process([] {
    std::string const file = testing::TempDir() + "full_" + std::to_string(getpid()) + ".csv";
    constexpr rlimit room{100'000, 100'000};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &room), 0);
    logging_adaptor const logged{pool_resource{}, file};
    {
      std::array<std::jthread, 4> threads;
      for (std::jthread& each : threads) {
        each = std::jthread{[&] {
          for (int call = 0; call < 20'000; ++call)
            logged.deallocate_sync(logged.allocate_sync(8), 8);
        }};
      }
    }
    logged.flush();
    use(logged, stream_ref::legacy());
    EXPECT_THAT(take_faults(), testing::IsEmpty());
    EXPECT_GT(std::filesystem::file_size(file), room.rlim_cur / 2);
    std::filesystem::remove(file);
    std::vector<kept_report> const reports = take_reports();
    ASSERT_EQ(reports.size(), 1U);
    EXPECT_THAT(reports[0].message, HasSubstr("cannot write the log " + file));
  });
}

}  // namespace
}  // namespace millpond::test

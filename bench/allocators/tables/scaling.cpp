// Time per call as streams, graphs and blocks that wait for another stream grow in number.

#include "allocators/check.hpp"
#include "allocators/tables/tables.hpp"
#include "harness/harness.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/driver/device.hpp>

#include <absl/cleanup/cleanup.h>
#include <cuda_runtime_api.h>

#include <semaphore>
#include <tuple>

namespace millpond::bench {
namespace {

constexpr std::size_t block_bytes = 4_KiB;
constexpr std::size_t timed_rounds = 256;

double ns_since(clock::time_point start) {
  return std::chrono::duration<double, std::nano>{clock::now() - start}.count();
}

/// The mean over the rounds that follow the first `outstanding`. `round` gives its time per call.
template <class Round>
double time_after(std::size_t outstanding, Round round) {
  for (std::size_t count = 0; count < outstanding; ++count) round();
  double total = 0;
  for (std::size_t count = 0; count < timed_rounds; ++count) total += round();
  return total / timed_rounds;
}

double time_with_live_graphs(subject const& allocator, std::size_t outstanding) {
  shared_stream const stream = make_stream(allocator.streams);
  any_resource const resource = make_resource("pool");
  std::vector<std::shared_ptr<CUgraph_st>> graphs;
  return time_after(outstanding, [&] {
    check(cudaStreamBeginCapture(stream.ref, cudaStreamCaptureModeThreadLocal));
    clock::time_point const start = clock::now();
    resource.deallocate(stream.ref, resource.allocate(stream.ref, block_bytes), block_bytes);
    double const elapsed = ns_since(start);
    cudaGraph_t recorded = nullptr;
    check(cudaStreamEndCapture(stream.ref, &recorded));
    graphs.emplace_back(recorded, &cudaGraphDestroy);
    return elapsed / 2;
  });
}

double time_behind_a_slow_stream(subject const& allocator, std::size_t outstanding) {
  shared_stream const owner = make_stream(allocator.streams);
  shared_stream const slow = make_stream(allocator.streams);
  any_resource const resource = make_resource("pool");
  std::binary_semaphore done{0};
  // With a limit, so that a wait for the device shows as time and not as a deadlock.
  auto const hold = [](void* signal) {
    std::ignore =
        static_cast<std::binary_semaphore*>(signal)->try_acquire_for(std::chrono::seconds{10});
  };
  check(cudaLaunchHostFunc(slow.ref, hold, &done));
  absl::Cleanup const release = [&] {
    done.release();
    slow.ref.synchronize();
  };
  return time_after(outstanding, [&] {
    clock::time_point const start = clock::now();
    void* const block = resource.allocate(owner.ref, block_bytes);
    resource.record_use(block, slow.ref);
    resource.deallocate(owner.ref, block, block_bytes);
    return ns_since(start) / 3;
  });
}

void add_outstanding_rows(std::string const& table,
                          double (*measure)(subject const&, std::size_t)) {
  for (std::size_t outstanding = 16; outstanding <= 4096; outstanding *= 16) {
    for (subject const& allocator : ours("pool")) {
      if (allocator.streams == stream_kind::legacy) continue;
      add_measurement({table, std::to_string(outstanding), allocator.name},
                      [=](benchmark::State& state) {
                        state.counters["ns per call"] = measure(allocator, outstanding);
                      });
    }
  }
}

}  // namespace

void add_scaling_tables() {
  for (std::size_t streams = 16; streams <= 4096; streams *= 4) {
    add_speed_row(
        "streams",
        churn_load(std::to_string(streams), {.live = 4096, .largest = 64_KiB, .streams = streams}),
        ours("pool"));
  }
  if (device_is_simulated()) return;
  add_outstanding_rows("live graphs", time_with_live_graphs);
  add_outstanding_rows("record_use", time_behind_a_slow_stream);
}

}  // namespace millpond::bench

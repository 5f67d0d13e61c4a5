// How fast host memory is pinned, and how much of it a pool holds.

#include "driver/host_memory.hpp"
#include "sleep/tables.hpp"

#include <millpond/config/make_resource.hpp>
#include <millpond/ordering/stream.hpp>
#include <millpond/upstream/pinned_resource.hpp>

#include <deque>
#include <new>
#include <vector>

namespace millpond::bench {
namespace {

struct pinning_times {
  double cuda;
  double ours;
};

/// The two take turns, so that neither meets the host in a better state.
pinning_times measure_pinning() {
  std::size_t const bytes = scaled(4_GiB);
  auto& cuda = detail::active<detail::host_memory>();
  pinned_resource const ours;
  ours.deallocate_sync(ours.allocate_sync(1), 1);  // starts CUDA
  std::vector<double> of_cuda;
  std::vector<double> of_ours;
  for (int round = 0; round < 3; ++round) {
    void* block = nullptr;
    of_ours.push_back(milliseconds_of([&] { block = ours.allocate_sync(bytes); }));
    ours.deallocate_sync(block, bytes);
    of_cuda.push_back(milliseconds_of([&] { block = cuda.allocate_pinned(ours.device(), bytes); }));
    if (block == nullptr) throw std::bad_alloc{};
    cuda.free_pinned(ours.device(), block);
  }
  return {median(of_cuda), median(of_ours)};
}

/// torch_sleep_bench.py has the same.
struct buffer_load {
  char const* name;
  std::size_t count;
  std::size_t at_once;
  std::size_t (*size_at)(std::size_t step);
};

constexpr buffer_load loads[] = {
    {"12 awkward sizes, all live", 12, 12,
     [](std::size_t step) { return (33_MiB << (step % 4)) + (step * 1001); }},
    {"growing from 64 MiB to 1 GiB", 241, 1,
     [](std::size_t step) { return 64_MiB + (step * 4_MiB); }},
    {"growing to 256 MiB, three at once", 49, 3,
     [](std::size_t step) { return 64_MiB + (step * 4_MiB); }},
    {"mixed from 32 to 287 MiB, four at once", 100, 4,
     [](std::size_t step) { return 32_MiB + (step * step * 37 % 256 * 1_MiB); }}};

void measure_footprint(buffer_load const& load, benchmark::State& state) {
  any_host_resource const pool = make_resource<memory_access::host>("pool | pinned");
  std::deque<std::pair<void*, std::size_t>> live;
  state.counters["ms"] = milliseconds_of([&] {
    for (std::size_t step = 0; step < load.count + load.at_once; ++step) {
      if (step >= load.at_once) {
        pool.deallocate_sync(live.front().first, live.front().second);
        live.pop_front();
      }
      std::size_t const bytes = load.size_at(step);
      if (step < load.count) live.emplace_back(pool.allocate_sync(bytes), bytes);
    }
  });
  memory_usage const usage = pool.usage();
  state.counters["peak reserved over peak live"] =
      static_cast<double>(usage.peak_reserved) / static_cast<double>(usage.peak_live);
}

}  // namespace

void add_pinning_tables() {
  joint_measurement<pinning_times> const times{measure_pinning};
  times.add({"pinning", "4 GiB", "cuMemHostAlloc"}, "ms", &pinning_times::cuda);
  times.add({"pinning", "4 GiB", "millpond"}, "ms", &pinning_times::ours);
  for (buffer_load const& load : loads) {
    add_measurement({"pinned pool", load.name, "millpond"},
                    [&load](benchmark::State& state) { measure_footprint(load, state); });
  }
}

}  // namespace millpond::bench

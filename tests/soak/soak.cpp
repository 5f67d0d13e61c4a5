#include "soak/soak.hpp"

#include "driver/cuda/cuda_driver.hpp"
#include "soak/worker.hpp"
#include "support/simulated_controls.hpp"

#include <millpond/driver/device.hpp>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <malloc.h>

#include <algorithm>
#include <ostream>
#include <random>
#include <thread>

// A sanitizer has a heap of its own.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace millpond::test {
namespace {

constexpr std::size_t threads = 16;
constexpr std::size_t rounds = 12;

std::size_t host_bytes_in_use() {
  if (&__sanitizer_get_current_allocated_bytes != nullptr)
    return __sanitizer_get_current_allocated_bytes();
  struct mallinfo2 const heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

/// Driver 580 never frees this much for each launched graph that has a user object, in a program
/// without millpond too.
std::size_t kept_by_cuda(std::size_t graphs) {
  constexpr std::size_t bytes_per_graph = 208;
  return device_is_simulated() ? 0 : graphs * bytes_per_graph;
}

std::size_t live_events() {
  return device_is_simulated() ? detail::simulated::count_live_objects().events
                               : detail::cuda::live_event_count();
}

/// Whether both of the last two are above all of the first third.
bool grew(std::vector<std::size_t> const& samples, std::size_t slack) {
  if (samples.size() < rounds) return false;
  return *std::min_element(samples.end() - 2, samples.end()) >
         *std::max_element(samples.begin(), samples.begin() + (rounds / 3)) + slack;
}

/// A pool keeps state for a bounded number of streams. This reaches that bound before any count.
void meet_many_streams(resource_ref resource) {
  std::vector<raw_stream> streams(300);
  for (raw_stream& each : streams) {
    each = make_raw_stream();
    resource.deallocate(each, resource.allocate(each, 1), 1);
  }
}

}  // namespace

bool soak_result::host_memory_grew() const { return grew(host_bytes, 8_MiB); }
bool soak_result::events_grew() const { return grew(events, 256); }

std::ostream& operator<<(std::ostream& out, soak_result const& result) {
  auto const in_kib = [](std::string* text, std::size_t bytes) {
    *text += std::to_string(bytes / 1_KiB);
  };
  return out << absl::StrFormat(
             "%d blocks, %d streams, %d graphs; at most %.1f%% of the cap live; %d false and %d "
             "excused shortages\nhost KiB after each round, less CUDA's for graphs: %s\nevents "
             "after each round: %s\n",
             result.blocks, result.streams, result.graphs,
             100.0 * static_cast<double>(result.peak_live) / soak_cap, result.false_shortages,
             result.excused_shortages, absl::StrJoin(result.host_bytes, " ", in_kib),
             absl::StrJoin(result.events, " "));
}

soak_result soak(resource_ref resource, std::chrono::duration<double> length) {
  meet_many_streams(resource);
  workplace place{resource};
  soak_result result;
  std::mt19937 seeds;
  auto const start = std::chrono::steady_clock::now();
  while (result.events.size() < rounds && result.faults.empty() && place.false_shortages == 0) {
    {
      std::vector<std::jthread> workers;
      while (workers.size() < threads) workers.emplace_back(work, std::ref(place), seeds());
      // Half a round at least, however long the last one took to end.
      std::this_thread::sleep_for(length / rounds / 2);
      std::this_thread::sleep_until(start + (length / rounds * (result.events.size() + 1)));
      for (std::jthread& each : workers) each.request_stop();
    }
    place.clear();
    result.faults = take_faults();
    place.take_the_whole_cap();
    result.faults.insert(result.faults.end(), place.errors.begin(), place.errors.end());
    result.host_bytes.push_back(host_bytes_in_use() - kept_by_cuda(place.graphs));
    result.events.push_back(live_events());
  }
  result.blocks = place.blocks;
  result.streams = place.streams;
  result.graphs = place.graphs;
  result.peak_live = place.peak_live;
  result.false_shortages = place.false_shortages;
  result.excused_shortages = place.excused_shortages;
  return result;
}

}  // namespace millpond::test

#include "allocators/trial.hpp"

#include "harness/harness.hpp"

#include <millpond/driver/device.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <latch>
#include <thread>
#include <utility>
#include <vector>

namespace millpond::bench {
namespace {

using namespace std::chrono_literals;
using nanoseconds = std::chrono::duration<double, std::nano>;

struct sample {
  std::size_t calls = 0;
  clock::duration time{};

  [[nodiscard]] double ns_per_call() const {
    return nanoseconds{time}.count() / static_cast<double>(calls);
  }
};

/// Plays batches until both amounts are reached, or another thread has failed.
sample play_for(worker& part, tested_allocator& tested, sample least,
                std::atomic<bool> const& failed = false) {
  clock::time_point const start = clock::now();
  clock::duration elapsed{};
  clock::duration untimed{};
  std::size_t calls = 0;
  while ((calls < least.calls || elapsed < least.time) && !failed) {
    batch const played = part.play(tested);
    if (played.calls == 0) std::this_thread::yield();
    calls += played.calls;
    untimed += played.untimed;
    elapsed = clock::now() - start;
  }
  return {calls, elapsed - untimed};
}

/// A sample is a span of time, which bounds the slow peers. On the simulated device it is a number
/// of calls, so that callgrind, which is told to count in this function alone, repeats its counts.
[[gnu::noinline]] std::vector<sample> take_samples(worker& part, tested_allocator& tested,
                                                   std::atomic<bool> const& failed) {
  bool const by_count = device_is_simulated();
  sample const least = by_count ? sample{.calls = 16'384} : sample{.time = 8ms};
  clock::time_point const deadline = clock::now() + (by_count ? 0ms : 80ms);
  std::vector<sample> samples;
  while (samples.size() < 3 || (samples.size() < 5 && clock::now() < deadline)) {
    samples.push_back(play_for(part, tested, least, failed));
  }
  return samples;
}

sample long_warm_up() {
  return device_is_simulated() ? sample{.calls = 262'144} : sample{.time = 60ms};
}

warm_time combine(std::vector<std::vector<sample>> const& threads) {
  std::vector<double> times;
  std::size_t calls = 0;
  // Once one thread has stopped, the others meet less contention.
  std::size_t const common = std::ranges::min(threads, {}, std::ranges::size).size();
  for (std::size_t i = 0; i < common; ++i) {
    sample sum;
    for (std::vector<sample> const& samples : threads) {
      sum.calls += samples[i].calls;
      sum.time += samples[i].time;
    }
    times.push_back(sum.ns_per_call());
    calls += sum.calls;
  }
  return {median(times), calls};
}

struct call_timer {
  [[nodiscard]] void* allocate(stream_ref stream, std::size_t bytes) const {
    clock::time_point const start = clock::now();
    void* const address = timed.allocate(stream, bytes);
    times.push_back(nanoseconds{clock::now() - start}.count());
    return address;
  }
  void deallocate(stream_ref stream, void* address, std::size_t bytes) const {
    clock::time_point const start = clock::now();
    timed.deallocate(stream, address, bytes);
    times.push_back(nanoseconds{clock::now() - start}.count());
  }

  tested_allocator& timed;
  std::vector<double>& times;
};

}  // namespace

bool can_run(subject const& allocator, load const& work) {
  return (allocator.streams != stream_kind::legacy || work.allows_default_stream) &&
         !(allocator.needs_lasting_streams && work.destroys_streams);
}

trial::trial(subject const& allocator, load const& work, memory_cap cap)
    : workers_{work.make_workers(allocator.streams)},
      tested_{allocator.make(cap)},
      warm_up_calls_{work.warm_up_calls},
      grows_for_long_{work.grows_for_long} {}

trial::~trial() {
  for (auto const& part : workers_) part->release(*tested_);
}

warm_time trial::time_warm_calls() {
  bool const needs_preparing = !std::exchange(is_prepared_, true);
  sample warm_up = grows_for_long_ ? long_warm_up() : sample{};
  warm_up.calls = std::max(warm_up.calls, warm_up_calls_);
  std::latch all_warm{std::ssize(workers_)};
  std::atomic<bool> failed = false;

  auto const run = [&, device = current_device()](worker& part) {
    absl::Cleanup stop_the_others = [&] { failed = true; };
    {
      absl::Cleanup const arrive = [&] { all_warm.count_down(); };
      set_current_device(device);
      if (needs_preparing) part.prepare(*tested_);
      play_for(part, *tested_, warm_up, failed);
    }
    all_warm.wait();
    std::vector<sample> samples = take_samples(part, *tested_, failed);
    std::move(stop_the_others).Cancel();
    return samples;
  };

  // The first worker stays on this thread, where the trial's other measurements run.
  std::vector<std::future<std::vector<sample>>> others;
  for (std::size_t i = 1; i < workers_.size(); ++i) {
    others.push_back(std::async(std::launch::async, run, std::ref(*workers_[i])));
  }
  std::vector<std::vector<sample>> threads{run(*workers_.front())};
  for (auto& other : others) threads.push_back(other.get());
  return combine(threads);
}

void trial::prepare() {
  if (!std::exchange(is_prepared_, true)) workers_.front()->prepare(*tested_);
}

double trial::time_next(std::size_t calls) {
  prepare();
  return play_for(*workers_.front(), *tested_, {.calls = calls}).ns_per_call();
}

double trial::time_slow_calls(double fraction) {
  prepare();
  std::vector<double> times;
  called_directly<call_timer> timer{*tested_, times};
  play_for(*workers_.front(), timer, {.calls = 30'000});
  return quantile(std::move(times), fraction);
}

}  // namespace millpond::bench

// What the driver and the host's memory cost: the parts of a call that the pool cannot shorten.

#include "allocators/tables/tables.hpp"
#include "driver/driver.hpp"
#include "harness/harness.hpp"
#include "ordering/fence.hpp"

#include <millpond/driver/device.hpp>
#include <millpond/ordering/stream.hpp>

#include <algorithm>
#include <numeric>
#include <random>

namespace millpond::bench {
namespace {

using detail::active_driver;

template <class Step>
double nanoseconds_each(std::size_t count, Step step) {
  clock::time_point const start = clock::now();
  for (std::size_t i = 0; i < count; ++i) step(i);
  std::chrono::duration<double, std::nano> const time = clock::now() - start;
  return time.count() / static_cast<double>(count);
}

void add_floor(char const* name, std::function<double()> const& measure) {
  add_measurement({"floors", name, "this machine"},
                  [=](benchmark::State& state) { state.counters["ns"] = measure(); });
}

template <class Call>
void add_stream_floor(char const* name, Call call) {
  add_floor(name, [=] {
    stream const owner{stream_flags::non_blocking};
    detail::device_stream const queue{current_device(), owner.get()};
    detail::fence event;
    return nanoseconds_each(100'000, [&](std::size_t) { call(queue, event); });
  });
}

double time_new_pages() {
  constexpr std::size_t count = 128;
  constexpr std::size_t size = 8_MiB;
  detail::driver& driver = active_driver();
  int const device = current_device();
  std::optional<detail::address> const begin = driver.reserve_addresses(device, count * size, size);
  if (!begin) throw std::bad_alloc{};
  double const time = nanoseconds_each(count, [&](std::size_t i) {
    std::optional<detail::page_handle> const page = driver.create_page(device, size);
    if (!page) throw std::bad_alloc{};
    driver.map(device, *begin + (i * size), size, *page);
    driver.grant_access(device, *begin + (i * size), size);
    driver.release_page(device, *page);  // its mapping keeps it
  });
  for (std::size_t i = 0; i < count; ++i) driver.unmap(device, *begin + (i * size), size);
  driver.free_addresses(device, *begin, count * size);
  return time;
}

/// Each read needs the one before, in as much memory as the records of a million blocks.
double time_cache_misses() {
  std::vector<std::size_t> order(64_MiB / detail::cache_line);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937{});
  constexpr std::size_t stride = detail::cache_line / sizeof(std::size_t);
  std::vector<std::size_t> next(order.size() * stride);
  for (std::size_t i = 0; i < order.size(); ++i) {
    next[order[i] * stride] = order[(i + 1) % order.size()] * stride;
  }
  std::size_t at = 0;
  double const time = nanoseconds_each(order.size(), [&](std::size_t) { at = next[at]; });
  benchmark::DoNotOptimize(at);
  return time;
}

}  // namespace

void add_floor_table() {
  using detail::device_stream;
  using detail::fence;
  add_stream_floor("the capture query", [](device_stream queue, fence&) {
    benchmark::DoNotOptimize(active_driver().may_be_capturing(queue.handle));
  });
  add_stream_floor("that and the stream's id", [](device_stream queue, fence&) {
    benchmark::DoNotOptimize(active_driver().id_unless_capturing(queue.handle));
  });
  add_stream_floor("a fence", [](device_stream queue, fence& event) { event.renew(queue); });
  add_stream_floor("a fence and a query of it", [](device_stream queue, fence& event) {
    event.renew(queue);
    benchmark::DoNotOptimize(event.has_passed());
  });
  add_floor("a new page", time_new_pages);
  add_floor("a read that misses the cache", time_cache_misses);
}

}  // namespace millpond::bench

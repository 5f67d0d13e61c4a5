#include "ordering/device_wait.hpp"

#include "driver/driver.hpp"

#include <array>
#include <atomic>
#include <numeric>

namespace millpond::detail {
namespace {

constinit std::atomic<std::uint64_t> waits_begun{0};
constinit std::array<std::atomic<std::uint64_t>, max_devices> latest_finished{};

}  // namespace

void wait_for_device(int device) {
  std::uint64_t const number = ++waits_begun;
  active_driver().wait_for_device(device);
  std::atomic<std::uint64_t>& latest = latest_finished[device];
  for (std::uint64_t seen = latest; seen < number && !latest.compare_exchange_weak(seen, number);) {
  }
}

std::uint64_t device_waits_begun() noexcept { return waits_begun; }

std::uint64_t device_wait_progress() noexcept {
  return std::accumulate(latest_finished.begin(), latest_finished.end(), std::uint64_t{0});
}

bool has_waited_since(std::uint64_t begun, device_set devices) noexcept {
  bool all = true;
  devices.for_each([&](int device) { all = all && latest_finished[device] > begun; });
  return all;
}

}  // namespace millpond::detail

#include "model/world.hpp"

#include "core/address.hpp"
#include "driver/simulated/machine.hpp"
#include "model/program.hpp"
#include "support/simulated_controls.hpp"
#include "support/validate_pools.hpp"

#include <millpond/driver/device.hpp>
#include <millpond/driver/peer_access.hpp>

#include <future>
#include <iterator>
#include <utility>

namespace millpond::test {
namespace {

/// What shows only in the calls of the driver, since the process began.
event_counts driver_events() {
  using detail::simulated::call_count;
  event_counts counts{};
  counts.of(event::page_move) = detail::simulated::session()->pages.moves();
  counts.of(event::device_wait) = call_count("wait_for_device");
  counts.of(event::stream_wait) = call_count("wait_on_stream");
  return counts;
}

}  // namespace

world::world(any_resource const& resource, model_options limits, std::size_t threads)
    : tested{resource}, options{limits}, thread_count{threads}, home_device{current_device()} {
  enable_peer_access(1 - home_device, home_device);
}

std::vector<std::string> world::run(std::uint64_t seed, std::size_t operations) {
  event_counts const before = driver_events();
  std::vector<std::future<event_counts>> programs;
  for (std::size_t thread = 0; thread < thread_count; ++thread) {
    programs.push_back(std::async(std::launch::async, [=, this] {
      set_current_device(home_device);
      return program{*this, (seed * thread_count) + thread}.run(operations / thread_count);
    }));
  }
  for (std::future<event_counts>& each : programs) counts_.add(each.get());
  if (std::optional<block> const last = std::exchange(in_transit_, std::nullopt)) {
    tested.deallocate(last->user->ref, last->memory, last->bytes, last->alignment);
  }

  event_counts made = driver_events();
  for (std::size_t index = 0; index < made.size(); ++index) made[index] -= before[index];
  counts_.add(made);
  for (std::string& fault : take_faults()) add_fault(std::move(fault));
  validate_pools(tested);
  return faults_;
}

void world::note_live(block const& added) {
  std::scoped_lock const lock{mutex_};
  auto const [at, is_new] = live_.emplace(added.memory, added.bytes);
  auto const next = std::next(at);
  if (!is_new || (next != live_.end() && added.memory + added.bytes > next->first) ||
      (at != live_.begin() && std::prev(at)->first + std::prev(at)->second > added.memory)) {
    faults_.emplace_back("a new block overlaps a live one");
  }
  if (!is_aligned(detail::address_of(added.memory), added.alignment)) {
    faults_.emplace_back("a block is not aligned");
  }
}

void world::note_freed(block const& freed) {
  std::scoped_lock const lock{mutex_};
  live_.erase(freed.memory);
}

void world::add_fault(std::string fault) {
  constexpr std::size_t most_kept = 10;
  std::scoped_lock const lock{mutex_};
  if (faults_.size() < most_kept) faults_.push_back(std::move(fault));
}

std::optional<block> world::exchange(block left) {
  std::scoped_lock const lock{mutex_};
  return std::exchange(in_transit_, std::move(left));
}

}  // namespace millpond::test

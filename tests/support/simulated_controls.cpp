#include "support/simulated_controls.hpp"

#include "driver/simulated/machine.hpp"

#include <utility>

namespace millpond::detail::simulated {

void plan_failure(failure plan) { session()->calls.plan(std::move(plan)); }
std::optional<std::string> end_failure() { return session()->calls.end_plan(); }
std::optional<std::string> failed_call() { return session()->calls.failed(); }

std::size_t call_count(std::string_view call) { return session()->calls.count(call); }
void keep_faults() { session()->faults.keep(); }
std::vector<std::string> take_faults() { return session()->faults.take(); }

live_objects count_live_objects() {
  session const state;
  live_objects live{state->live.streams};
  live.pages = state->live.pages;
  live.mappings = state->live.mappings;
  live.events = state->events.live_count();
  live.reservations = state->addresses.reservation_count() - state->blocks.slab_count();
  live.driver_pools = state->pools.live_count();
  live.allocations = state->blocks.block_count();
  for (int device = 0; std::cmp_less(device, state->properties.size()); ++device) {
    live.device_bytes += state->pages.used(device);
  }
  return live;
}

std::size_t set_memory_size(int device, std::size_t bytes) {
  session const state;
  state->check_device(device);
  state->pages.set_capacity(device, bytes);
  return std::exchange(state->properties[device].total_memory, bytes);
}

void set_reaches_pageable(bool reaches) { session()->reaches_pageable = reaches; }

void set_migrates(int device, bool migrates) {
  session const state;
  state->unmigrating_devices.remove(device);
  if (!migrates) state->unmigrating_devices.add(device);
}

void reset_device(int device) { session()->reset(device); }
void break_device(int device) { session()->fail_for_good(device, error::illegal_address); }

void shut_down() {
  session const state;
  state->finish(state->queue.queued());
  for (int device = 0; std::cmp_less(device, state->properties.size()); ++device) {
    state->fail_for_good(device, error::deinitialized);
  }
}

bool finish_now(device_stream stream) {
  session const state;
  clock const& pending = state->stream(stream).cursor.behind;
  if (state->queue.is_stalled(pending)) return false;
  state->finish(pending);
  return true;
}

}  // namespace millpond::detail::simulated

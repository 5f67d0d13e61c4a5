#include "driver/simulated/controls.hpp"

#include "driver/simulated/machine.hpp"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

namespace millpond::detail::simulated {
namespace {

thread_local constinit stream_scope* innermost_scope = nullptr;

}  // namespace

stream_scope::stream_scope(std::vector<cudaStream_t> allowed) noexcept
    : allowed_{std::move(allowed)}, outer_{std::exchange(innermost_scope, this)} {
  if (!was_ever_opened) was_ever_opened = true;
}

stream_scope::~stream_scope() {
  innermost_scope = outer_;
  for (auto const& [call, stream] : forbidden_uses_) {
    session()->faults.add(
        absl::StrFormat("%s touched stream %p in a call that was not made on it", call, stream));
  }
}

void stream_scope::check_use(std::string_view call, cudaStream_t stream) {
  if (innermost_scope != nullptr && std::ranges::count(innermost_scope->allowed_, stream) == 0) {
    innermost_scope->forbidden_uses_.emplace_back(call, stream);
  }
}

void stream_scope::note_end(cudaStream_t stream) {
  if (innermost_scope == nullptr) return;
  std::erase_if(innermost_scope->forbidden_uses_,
                [&](auto const& use) { return use.second == stream; });
}

void plan_failure(failure plan) { session()->calls.plan(std::move(plan)); }
std::optional<std::string> end_failure() { return session()->calls.end_plan(); }
std::optional<std::string> failed_call() { return session()->calls.failed(); }

std::size_t call_count(std::string_view call) { return session()->calls.count(call); }
void keep_faults() { session()->faults.keep(); }
std::vector<std::string> take_faults() { return session()->faults.take(); }

live_objects count_live_objects() {
  session const state;
  live_objects live = state->live;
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

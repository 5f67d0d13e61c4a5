#include "support/simulated_controls.hpp"

#include "core/immortal.hpp"
#include "driver/simulated/machine.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

namespace millpond::detail::simulated {
namespace {

thread_local constinit stream_scope* innermost_scope = nullptr;

bool matches(failure const& plan, std::string_view name, call_kind kind) {
  return (plan.call.empty() || plan.call == name) &&
         (!plan.as_full || kind == call_kind::acquires) &&
         (!plan.skip_releases || kind != call_kind::releases);
}

/// Counts the driver's calls, and fails the one that a test has planned to.
struct call_log final : call_observer {
  bool admit(std::string_view name, call_kind kind) override {
    ++counts[name];
    ++total;
    if (!plan || !matches(*plan, name, kind)) return true;
    if (plan->nth > 1) {
      --plan->nth;
      return true;
    }
    bool const as_full = plan->as_full;
    if (!plan->persists) plan.reset();
    if (!failed) failed = name;
    if (as_full) return false;
    fail(error::unknown, std::string{name} + " failed as planned");
  }

  void stream_used(std::string_view call, cudaStream_t stream) override {
    stream_scope::check_use(call, stream);
  }
  void stream_destroyed(cudaStream_t stream) override { stream_scope::note_end(stream); }

  // Under the machine's lock.
  absl::flat_hash_map<std::string_view, std::size_t> counts;
  std::size_t total = 0;
  std::optional<failure> plan;
  std::optional<std::string> failed;
};

call_log& calls() { return immortal<call_log>(); }

[[gnu::constructor]] void observe_calls() { observer = &calls(); }

}  // namespace

stream_scope::stream_scope(std::vector<cudaStream_t> allowed) noexcept
    : allowed_{std::move(allowed)}, outer_{std::exchange(innermost_scope, this)} {}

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

void plan_failure(failure plan) {
  session const locked;
  calls().plan = std::move(plan);
  calls().failed.reset();
}

std::optional<std::string> end_failure() {
  session const locked;
  calls().plan.reset();
  return std::exchange(calls().failed, std::nullopt);
}

std::optional<std::string> failed_call() {
  session const locked;
  return calls().failed;
}

std::size_t call_count(std::string_view call) {
  session const locked;
  if (call.empty()) return calls().total;
  auto const found = calls().counts.find(call);
  return found == calls().counts.end() ? 0 : found->second;
}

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

#include "containers/queue_stream.hpp"
#include "core/device_set.hpp"
#include "ordering/identity.hpp"
#include "ordering/stream_state.hpp"

#include <millpond/containers/detail/work_queue.hpp>
#include <millpond/core/attempt.hpp>

#include <absl/cleanup/cleanup.h>

#include <array>
#include <atomic>

namespace millpond::detail {
namespace {

bool same_stream(device_stream left, device_stream right) {
  return left.handle == right.handle && left.device == right.device;
}

enum class waiter : bool { stream, host };

/// Not a `fence`, whose own allocation could fail in `hand_back` with the work already queued.
void wait_for(device_stream earlier, device_stream later, waiter who) {
  driver& gpu = active_driver();
  auto* const event = gpu.create_event(earlier.device);
  absl::Cleanup const destroy = [&] {
    attempt({.report = "destroying an event"}, [&] { gpu.destroy_event(earlier.device, event); });
  };
  gpu.record(event, earlier);
  if (who == waiter::host) {
    gpu.wait_on_host(earlier.device, event);
  } else {
    gpu.wait_on_stream(later, event);
  }
}

/// Shared by all threads: to record it again only makes a wait cover more.
event_handle legacy_stream_event(int device) {
  static constinit std::array<std::atomic<event_handle>, max_devices> events{};
  event_handle known = events[device];
  if (known != nullptr) return known;
  auto* const made = active_driver().create_event(device);
  if (events[device].compare_exchange_strong(known, made)) return made;
  active_driver().destroy_event(device, made);
  return known;
}

}  // namespace

std::uint64_t thread_serial() noexcept {
  static std::atomic<std::uint64_t> threads_seen{0};
  thread_local std::uint64_t const serial = ++threads_seen;
  return serial;
}

device_stream stream_of(work_queue const& queue) {
  stream_ref const stream = queue.stream();
  stream_state::refuse_if_lost(stream);
  driver& gpu = active_driver();
  if (gpu.device_count() == 1) return {0, stream.get()};
  return locate(stream, queue.device() == any_device ? gpu.current_device() : queue.device());
}

bool captures(device_stream stream) {
  stream_ref const named{stream.handle};
  driver& gpu = active_driver();
  if (named.is_legacy() || (!named.is_default() && !gpu.may_be_capturing(stream.handle)))
    return false;
  return gpu.capture_of(stream).status != capture_status::none;
}

void work_queue::follow(work_queue const& earlier) const {
  device_stream const first = stream_of(earlier);
  device_stream const second = stream_of(*this);
  if (same_stream(first, second)) return;
  if (captures(first) || !captures(second)) {
    wait_for(first, second, waiter::stream);
  } else if (active_driver().capture_of(first).status != capture_status::blocked) {
    // A capture may not wait for outside work. Nor may anyone touch a blocked legacy stream, whose
    // work a graph launched on a blocking stream follows anyway.
    wait_for(first, second, waiter::host);
  }
}

void work_queue::hand_back(work_queue const& owner) const {
  device_stream const first = stream_of(*this);
  device_stream const second = stream_of(owner);
  if (same_stream(first, second) || (captures(first) && !captures(second))) return;
  wait_for(first, second, waiter::stream);
}

bool work_queue::follow_blocking_streams() const {
  driver& gpu = active_driver();
  device_stream const own = stream_of(*this);
  device_stream const legacy{own.device, stream_ref::legacy().get()};
  if (gpu.capture_of(legacy).status != capture_status::none || captures(own)) return false;
  auto* const event = legacy_stream_event(own.device);
  gpu.record(event, legacy);
  if (!same_stream(own, legacy)) gpu.wait_on_stream(own, event);
  return true;
}

bool work_queue::is_capturing() const { return captures(stream_of(*this)); }

void work_queue::synchronize() const { active_driver().synchronize(stream_of(*this)); }

}  // namespace millpond::detail

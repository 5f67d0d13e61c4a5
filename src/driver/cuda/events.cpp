#include "driver/cuda/events.hpp"

#include "driver/cuda/context.hpp"

#include <atomic>
#include <memory>

namespace millpond::detail {

struct driver_event {
  int device;
  context_generation made_in;
  CUevent handle;
};

namespace cuda::events {
namespace {

constinit std::atomic<std::size_t> live{0};

/// Inside a scope on the device.
driver_event fresh_event(int device) {
  driver_event made{device, noticed_generation(device), nullptr};
  MILLPOND_CUDA(cuEventCreate, 2000)(&made.handle, CU_EVENT_DISABLE_TIMING);
  return made;
}

/// Inside a scope on the event's device, which has noticed any reset.
CUevent for_recording(driver_event& event) {
  if (event.made_in != noticed_generation(event.device)) event = fresh_event(event.device);
  return event.handle;
}

bool is_lost(driver_event const& event) noexcept {
  return event.made_in != generation_of(event.device);
}

}  // namespace

event_handle create(int device) {
  auto event = std::make_unique<driver_event>();
  call_scope const scope{device};
  *event = fresh_event(device);
  live.fetch_add(1, std::memory_order_relaxed);
  return event.release();
}

void destroy(int device, event_handle event) {
  std::unique_ptr<driver_event> const owned{event};
  live.fetch_sub(1, std::memory_order_relaxed);
  if (is_lost(*event)) return;
  call_scope const scope{device};
  MILLPOND_CUDA(cuEventDestroy, 4000)(event->handle);
}

void record(event_handle event, device_stream stream) {
  context_scope const scope{primary_context(stream.device)};  // no capture mode forbids this
  MILLPOND_CUDA(cuEventRecord, 2000)(for_recording(*event), stream.handle);
}

bool has_passed(int device, event_handle event) {
  if (is_lost(*event)) return true;
  call_scope const scope{device};
  return MILLPOND_CUDA(cuEventQuery, 2000).unless(CUDA_ERROR_NOT_READY, event->handle);
}

void wait_on_host(int device, event_handle event) {
  if (is_lost(*event)) return;
  call_scope const scope{device};
  MILLPOND_CUDA(cuEventSynchronize, 2000)(event->handle);
}

void wait_on_stream(device_stream stream, event_handle event) {
  if (is_lost(*event)) return;
  call_scope const scope{stream.device};
  MILLPOND_CUDA(cuStreamWaitEvent, 3020)(stream.handle, event->handle, CU_EVENT_WAIT_DEFAULT);
}

std::size_t live_count() noexcept { return live; }

}  // namespace cuda::events
}  // namespace millpond::detail

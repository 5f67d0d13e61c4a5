#include "driver/simulated/streams.hpp"

#include <utility>

namespace millpond::detail::simulated {

stream_set::stream_set(int devices, executor& runner, schedule& queue)
    : runner_{runner}, queue_{queue}, devices_(static_cast<std::size_t>(devices)) {
  for (int device = 0; device < devices; ++device) {
    legacy(device).device = device;
    legacy(device).id = ++last_stream_;
  }
}

simulated_stream& stream_set::create(int device, bool blocking) {
  simulated_stream& stream = streams_.take();
  stream.device = device;
  stream.blocking = blocking;
  stream.is_per_thread = false;
  stream.id = ++last_stream_;
  return stream;
}

void stream_set::destroy(simulated_stream& stream) {
  if (std::shared_ptr<capture_state> const capture = stream.capture) {
    if (capture->members.front() == &stream) {
      close(*capture);
    } else {
      std::erase(capture->members, &stream);
      leave(stream);
    }
  }
  queue_.retire(stream.cursor);
  stream.id = 0;
  streams_.give_back(stream);
}

std::size_t stream_set::reset(int device) {
  finish(devices_[device].all_work);
  std::size_t destroyed = 0;
  for (simulated_stream& stream : streams_.all()) {
    if (stream.id == 0 || stream.device != device) continue;
    if (std::shared_ptr<capture_state> const capture = stream.capture) close(*capture);
    if (stream.is_per_thread) continue;
    destroy(stream);
    ++destroyed;
  }
  return destroyed;
}

void stream_set::fail_quick_queries(int device) {
  ++legacy(device).captures;
  for (simulated_stream& stream : streams_.all()) {
    if (stream.device == device) ++stream.captures;
  }
}

moment stream_set::submit(simulated_stream& stream, work next) {
  if (stream.capture) {
    graph_of(stream).add_work(stream.branch, std::move(next));
    return {};
  }
  take_turn(stream);
  moment const at = runner_.submit(std::move(next), stream.cursor, stream.device, stream.id);
  publish(stream);
  return at;
}

void stream_set::record(simulated_event& event, simulated_stream& stream) {
  if (event.device != stream.device) {
    fail(error::invalid_handle, "an event was recorded on a stream of another device");
  }
  if (stream.capture) {
    event.mark = graph_of(stream).add_mark(stream.branch);
  } else {
    event.behind = position_of(stream);
  }
  event.capture = stream.capture;
}

void stream_set::wait(simulated_stream& stream, simulated_event const& event) {
  if (stream.capture || event.capture) {
    wait_in_capture(stream, event);
    return;
  }
  if (is_legacy(stream)) take_turn(stream);
  stream.cursor.behind.add(event.behind);
  publish(stream);
}

clock stream_set::position_of(simulated_stream& stream) {
  if (is_legacy(stream)) {
    take_turn(stream);
    publish(stream);
  }
  clock position = work_of(stream);
  if (stream.blocking) position.add(legacy(stream.device).cursor.behind);
  return position;
}

// As on a GPU, this adds no order, and a blocking stream does not answer for the legacy stream.
clock stream_set::work_of(simulated_stream& stream) {
  if (stream.capture) {
    stream.capture->invalidated = true;
    fail(error::capture_unsupported, "a capturing stream was queried or waited for");
  }
  clock pending = stream.cursor.behind;
  if (is_legacy(stream)) {
    refuse_if_blocked(stream);
    pending.add(devices_[stream.device].blocking_work);
  }
  return pending;
}

clock const& stream_set::work_of(simulated_event const& event) {
  if (event.capture) {
    event.capture->invalidated = true;
    fail(error::captured_event, "an event recorded in a capture was queried or waited for");
  }
  return event.behind;
}

void stream_set::finish(clock const& pending) {
  queue_.finish(pending);
  std::erase_if(launches_,
                [&](pending_launch const& launch) { return queue_.finished().covers(launch.end); });
}

void stream_set::refuse_captures() {
  if (captures_.empty()) return;
  for (auto const& capture : captures_) capture->invalidated = true;
  fail(error::capture_unsupported, "the whole device was waited for during a capture");
}

void stream_set::take_turn(simulated_stream& stream) {
  device_state const& device = devices_[stream.device];
  if (is_legacy(stream)) {
    refuse_if_blocked(stream);
    stream.cursor.behind.add(device.blocking_work);
  } else if (stream.blocking) {
    stream.cursor.behind.add(device.legacy.cursor.behind);
  }
}

void stream_set::publish(simulated_stream const& stream) {
  device_state& device = devices_[stream.device];
  device.all_work.add(stream.cursor.behind);
  if (stream.blocking) device.blocking_work.add(stream.cursor.behind);
}

}  // namespace millpond::detail::simulated

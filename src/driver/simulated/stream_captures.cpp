#include "driver/simulated/streams.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail::simulated {

void stream_set::begin_capture(simulated_stream& stream) {
  if (is_legacy(stream)) fail(error::capture_unsupported, "the legacy stream cannot capture");
  if (stream.capture) fail(error::illegal_state, "the stream is already capturing");
  captures_.push_back(std::make_shared<capture_state>(
      capture_state{++last_capture_, std::make_shared<graph>(released_)}));
  join(stream, captures_.back());
}

std::shared_ptr<graph> stream_set::end_capture(simulated_stream& stream) {
  std::shared_ptr<capture_state> const capture = stream.capture;
  if (!capture) fail(error::illegal_state, "the stream is not capturing");
  if (capture->members.front() != &stream) {
    capture->invalidated = true;
    fail(error::capture_unmatched, "the capture began on another stream");
  }
  std::shared_ptr<graph> recorded = close(*capture);
  if (capture->invalidated) fail(error::capture_invalidated, "a call invalidated the capture");
  if (!recorded->is_joined()) fail(error::capture_unjoined, "a forked stream was not joined");
  return recorded;
}

void stream_set::launch(std::shared_ptr<graph> launched, simulated_stream& stream) {
  if (stream.capture) {
    stream.capture->invalidated = true;
    fail(error::capture_unsupported, "a graph was launched into a capture");
  }
  take_turn(stream);
  launched->launch(stream.cursor, stream.device, stream.id, runner_, queue_);
  launches_.push_back({queue_.advance(stream.cursor), std::move(launched)});
  publish(stream);
}

capture_info stream_set::capture_of(simulated_stream const& stream) {
  if (!stream.capture)
    return {stream.captures > 0 ? capture_status::blocked : capture_status::none};
  if (stream.capture->invalidated) return {capture_status::invalidated};
  return {capture_status::active, stream.capture->id};
}

graph& stream_set::graph_of(simulated_stream const& stream) {
  if (capture_of(stream).status != capture_status::active) {
    fail(error::capture_invalidated, "the stream has no valid capture");
  }
  return *stream.capture->recorded;
}

void stream_set::refuse_if_blocked(simulated_stream const& stream) {
  if (stream.captures == 0) return;
  auto const blocks = [&](simulated_stream const* member) {
    return member->device == stream.device && member->blocking;
  };
  for (auto const& capture : captures_) {
    if (std::ranges::any_of(capture->members, blocks)) capture->invalidated = true;
  }
  fail(error::capture_implicit, "the legacy stream was used while a blocking stream captured");
}

void stream_set::join(simulated_stream& stream, std::shared_ptr<capture_state> const& capture) {
  capture->members.push_back(&stream);
  stream.capture = capture;
  stream.branch = capture->recorded->add_branch();
  ++stream.captures;
  if (stream.blocking) ++legacy(stream.device).captures;
}

void stream_set::leave(simulated_stream& stream) {
  stream.capture.reset();
  --stream.captures;
  if (stream.blocking) --legacy(stream.device).captures;
}

std::shared_ptr<graph> stream_set::close(capture_state& capture) {
  for (simulated_stream* const member : capture.members) leave(*member);
  capture.members.clear();
  std::erase_if(captures_, [&](auto const& open) { return open.get() == &capture; });
  return std::move(capture.recorded);
}

void stream_set::wait_in_capture(simulated_stream& stream, simulated_event const& event) {
  auto const refuse = [&](error code, char const* cause) {
    if (stream.capture) stream.capture->invalidated = true;
    if (event.capture) event.capture->invalidated = true;
    fail(code, cause);
  };
  if (!event.capture) {
    refuse(error::capture_isolation, "a capturing stream waited for an outside event");
  } else if (!event.capture->recorded) {
    refuse(error::invalid_value, "a stream waited for an event of a capture that has ended");
  } else if (is_legacy(stream)) {
    refuse(error::capture_implicit, "the legacy stream waited for an event in a capture");
  } else if (stream.capture && stream.capture != event.capture) {
    refuse(error::capture_merge, "a capturing stream waited for an event of another capture");
  } else if (event.capture->invalidated) {
    refuse(error::capture_invalidated, "a stream waited for an event of an invalidated capture");
  }
  if (!stream.capture) join(stream, event.capture);
  graph_of(stream).add_wait(stream.branch, event.mark);
}

}  // namespace millpond::detail::simulated

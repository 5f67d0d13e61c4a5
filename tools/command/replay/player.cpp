#include "command/replay/player.hpp"

#include <millpond/adaptors/guard_adaptor.hpp>
#include <millpond/core/errors.hpp>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

namespace millpond::command {

stage::stage(log_script const& played, bool has_threads)
    : script{played}, is_threaded{has_threads} {
  bool is_per_thread_taken = false;
  for (detail::script_stream const& logged : script.streams) {
    using enum detail::stream_kind;
    if (logged.kind == legacy) {
      streams.push_back(stream_ref::legacy());
    } else if (logged.kind == synchronous) {
      streams.push_back(stream_ref::none());
    } else if (logged.kind == per_thread &&
               (is_threaded || !std::exchange(is_per_thread_taken, true))) {
      streams.push_back(stream_ref::per_thread());
    } else if (owned_.size() < max_replay_streams) {
      streams.push_back(owned_.emplace_back(stream_flags::non_blocking).ref());
    } else {
      streams.push_back(owned_[streams.size() % owned_.size()].ref());
    }
  }
  for (std::string_view const text : script.labels) {
    scoped_label const named{text.substr(0, max_label_length)};
    labels.push_back(current_label());
  }
}

player::player(stage const& set, resource_ref stack)
    : stage_{set},
      stack_{stack},
      // A guard writes to blocks, so it needs the order that the program gave its streams.
      orders_streams_{set.streams.size() > 1 && find_layer<guard_adaptor>(stack).has_value()},
      blocks_(set.script.slots) {}

void player::play_until(std::size_t end) {
  log_script const& script = stage_.script;
  while (done_ < end) {
    std::size_t const failure =
        failures_passed_ < script.failures.size() ? script.failures[failures_passed_].step : end;
    if (failure != done_) {
      play_calls(std::min(failure, end));
      continue;
    }
    if (retries_.size() == failures_passed_) retry(script.steps[done_]);
    ++failures_passed_;
    ++done_;
  }
}

void player::play_calls(std::size_t end) {
  log_script const& script = stage_.script;
  bool const has_labels = stage_.labels.size() > 1;
  std::optional<scoped_label> scope;
  std::size_t index = done_;
  absl::Cleanup const account = [&, start = std::chrono::steady_clock::now()] {
    elapsed_ += std::chrono::steady_clock::now() - start;
    done_ = index;
  };
  auto calls = script.steps.begin() + static_cast<std::ptrdiff_t>(index);
  for (label shown; index < end; ++index) {
    if (has_labels && shown != stage_.labels[script.context_of(index).label]) {
      shown = stage_.labels[script.context_of(index).label];
      scope.emplace(shown);
    }
    step const next = *calls++;
    stream_ref const stream = stage_.streams[next.stream];
    if (next.kind == step_kind::allocate) {
      blocks_[next.slot] = stack_.allocate(stream, next.bytes, next.alignment());
      if (orders_streams_ && !stream.is_none()) stream.synchronize();
    } else if (next.kind == step_kind::free) {
      stack_.deallocate(stream, blocks_[next.slot], next.bytes, next.alignment());
    } else {
      stack_.record_use(blocks_[next.slot], stream);
    }
  }
}

void player::retry(step const& request) {
  scoped_label const scope{stage_.labels[stage_.script.context_of(done_).label]};
  stream_ref const stream = stage_.streams[request.stream];
  try {
    stack_.deallocate(stream, stack_.allocate(stream, request.bytes, request.alignment()),
                      request.bytes, request.alignment());
    retries_.push_back(true);
  } catch (out_of_memory const&) {
    retries_.push_back(false);
  }
}

void player::rewind() {
  for (std::uint32_t const born : live_after(stage_.script, done_)) {
    step const left = stage_.script.steps[born];
    stack_.deallocate(stage_.streams[left.stream], blocks_[left.slot], left.bytes,
                      left.alignment());
  }
  done_ = 0;
  failures_passed_ = 0;
  elapsed_ = {};
}

double player::nanoseconds_per_call() const noexcept {
  return static_cast<double>(elapsed_.count()) /
         static_cast<double>(std::max<std::size_t>(done_ - failures_passed_, 1));
}

}  // namespace millpond::command

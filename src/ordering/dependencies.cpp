#include "ordering/dependencies.hpp"

#include "core/reporting.hpp"
#include "ordering/device_wait.hpp"
#include "ordering/identity.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/layer.hpp>

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

int resolve(int home_device) {
  return home_device != any_device ? home_device : active_driver().current_device();
}

template <class List, class Predicate>
void erase_where(List& list, Predicate is_unwanted) {
  list.erase(std::remove_if(list.begin(), list.end(), is_unwanted), list.end());
}

}  // namespace

void dependencies::set_origin(capture const& origin) {
  add_graph(origin.hold);
  origin_ = origin.id;
}

bool dependencies::is_only_from(capture const& origin) const noexcept {
  return origin_ == origin.id && !has_uses_;
}

void dependencies::add_use(stream_ref stream, int home_device) {
  if (stream.is_none()) return;
  has_uses_ = true;
  // These two keep the lists of a long-lived block short.
  drop_passed_fences();
  erase_where(users_, [this](user const& each) {
    bool const has_ended = each.state && each.state->has_ended();
    if (has_ended) add_work(each);
    return has_ended;
  });

  known_stream* const known = stream.known();
  for (examined_stream const& each : examine(stream, resolve(home_device))) {
    if (each.in_capture || (known == nullptr && !stream.is_legacy())) {
      add_work(each);
    } else if (std::ranges::count(users_, each.id, &user::id) == 0) {
      users_.push_back({each.id, each.stream, known ? stream_state::of(*known).watch() : nullptr});
    }
  }
}

void dependencies::add_free(stream_ref stream, int home_device) noexcept {
  if (origin_ != 0) shared_after_ = graphs_.front()->newest_capture();
  for (user const& each : std::exchange(users_, {})) {
    if (!each.state || each.state.get() != stream.known()) add_work(each);
  }
  if (stream.is_none()) return;
  auto const keep = [&] {
    add_unfenced(possible_devices(stream, home_device), stream.known()->id);
  };
  is_kept_ = keeps_frees(stream) && !stream_state::of(*stream.known()).has_ended();
  if (is_detached(stream)) return keep();

  auto const follow = [&] {
    home_device = resolve(home_device);
    for (examined_stream const& each : examine(stream, home_device)) {
      each.keeps_frees && !each.in_capture ? keep() : add_work(each);
    }
  };
  if (attempt({.retry = true}, follow)) return;
  add_unfenced(possible_devices(stream, home_device));
  // The last try is for the report, which names the cause.
  is_lost_ = !invalidate_capture(stream, home_device) &&
             !attempt({.report = "freeing a block, which is now lost,"}, follow);
}

void dependencies::add_work(examined_stream const& source) {
  if (!source.in_capture) {
    return add_work(source.id, source.stream.device, fence::try_after(source.stream));
  }
  add_graph(source.in_capture->hold);
  // The stream's work from before the capture cannot be fenced now, and the graph may never run.
  if (source.in_capture->id != origin_)
    add_unfenced(device_set::of(source.stream.device), source.id);
}

void dependencies::add_work(user const& source) noexcept {
  add_work(source.id, source.stream.device,
           source.state ? source.state->try_fence() : fence::try_after(source.stream));
}

void dependencies::add_work(stream_id stream, int device,
                            std::optional<fence> const& after_work) noexcept {
  if (!after_work || !attempt([&] { add_fence(stream, *after_work); })) {
    add_unfenced(device_set::of(device), stream);
  }
}

void dependencies::add_fence(stream_id stream, fence after_work) {
  auto* const earlier = std::ranges::find(fences_, stream, &stream_fence::stream);
  if (stream != 0 && earlier != fences_.end()) {
    earlier->after_work = std::move(after_work);
  } else {
    fences_.push_back({stream, std::move(after_work)});
  }
}

void dependencies::add_unfenced(device_set devices, stream_id stream) noexcept {
  unfenced_stream_ = unfenced_.empty() || unfenced_stream_ == stream ? stream : 0;
  unfenced_.add(devices);
  unfenced_since_ = device_waits_begun();
}

void dependencies::add_graph(graph_hold_ptr const& hold) {
  if (std::ranges::count(graphs_, hold) != 0) return;
  if (graphs_.size() > 1 && graphs_.back()->is_released()) graphs_.pop_back();
  graphs_.push_back(hold);
}

void dependencies::add_work_of(dependencies const& more) {
  fences_.insert(fences_.end(), more.fences_.begin(), more.fences_.end());
  for (user const& each : more.users_) add_unfenced(device_set::of(each.stream.device));
  if (!has_waited_since(more.unfenced_since_, more.unfenced_)) add_unfenced(more.unfenced_);
}

blocker dependencies::next() noexcept {
  if (is_lost_) return {blocker::lost};
  erase_where(fences_, [](stream_fence const& each) { return each.after_work.was_seen_to_pass(); });
  if (has_waited_since(unfenced_since_, unfenced_)) unfenced_ = {};
  if (graph_hold_ptr const graph = live_graph()) {
    bool const is_shared = shared_after_ != 0 && graphs_.size() == 1;
    return {is_shared ? blocker::graph_of_group : blocker::graph, address_of(graph.get())};
  }
  // A stream that only captures would never come back to a graph's block.
  if (!unfenced_.empty() && is_kept() && origin_ == 0) {
    if (fences_.empty()) return {blocker::kept, unfenced_stream_};
    return {blocker::fences_then_kept, fences_.front().stream};
  }
  if (!unfenced_.empty()) return {blocker::unfenced, fences_.empty() ? unfenced_stream_ : 0};
  if (fences_.empty()) return {};
  return {fences_.size() == 1 ? blocker::one_stream : blocker::several_streams,
          fences_.front().stream};
}

blocker dependencies::poll() {
  if (!live_graph()) drop_passed_fences();
  return next();
}

void dependencies::drop_passed_fences() {
  fences_.erase(fences_.begin(),
                std::ranges::find_if_not(fences_, &fence::has_passed, &stream_fence::after_work));
}

bool dependencies::may_pass_to(capture const& taker) {
  if (taker.id <= shared_after_) return false;
  drop_passed_fences();
  // The frameworks' own graphs share a kept block at once.
  return fences_.empty() && (is_kept() || has_waited_since(unfenced_since_, unfenced_));
}

graph_hold_ptr dependencies::live_graph() const noexcept {
  auto const* const found = std::ranges::find_if_not(graphs_, &graph_hold::is_released);
  return found != graphs_.end() ? *found : nullptr;
}

void dependencies::wait() const {
  try {
    if (!has_waited_since(unfenced_since_, unfenced_)) unfenced_.for_each(&wait_for_device);
    for (stream_fence const& each : fences_) each.after_work.wait_on_host();
  } catch (cuda_error const& error) {
    if (error.code() != cuda_shut_down_code) throw;  // else no work is left
  }
}

void dependencies::wait_on(device_stream stream) const {
  for (stream_fence const& each : fences_) each.after_work.wait_on(stream);
}

void wait_for_devices(device_set devices) {
  dependencies all;
  all.add_unfenced(devices);
  all.wait();
}

device_set possible_devices(stream_ref stream, int home_device) noexcept {
  device_set devices;
  if (!stream.is_none()) {
    attempt([&] {
      driver& cuda = active_driver();
      devices = device_set::first(cuda.device_count());
      device_stream const located = locate_for_caller(stream);
      if (stream.known() != nullptr || stream.is_default() ||
          cuda.capture_of(located).status != capture_status::invalidated) {
        devices = device_set::of(located.device);
      }
    });
  }
  if (home_device != any_device) devices.add(home_device);
  return devices;
}

bool wait_in_place_of_deferring(stream_ref stream, int home_device) noexcept {
  return invalidate_capture(stream, home_device) &&
         attempt({.report = "freeing a block, which is now lost,", .retry = true},
                 [&] { wait_for_devices(possible_devices(stream, home_device)); });
}

}  // namespace millpond::detail

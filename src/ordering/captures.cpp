#include "ordering/captures.hpp"

#include "core/immortal.hpp"
#include "ordering/fence.hpp"
#include "ordering/known_streams.hpp"
#include "ordering/stream_state.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/ordering/stream.hpp>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

namespace millpond::detail {
namespace {

/// Nothing announces the end of a capture, and its own streams may be destroyed after it. So a
/// stream of ours is forked into it, and is capturing for exactly as long as it lasts.
struct watched_capture {
  capture facts;
  stream witness;

  [[nodiscard]] device_stream witness_stream() const {
    return {witness.ref().known()->device, witness.get()};
  }
  [[nodiscard]] bool has_ended() const {
    return !stream_state::of(*witness.ref().known()).is_capturing();
  }
};

struct capture_list {
  std::mutex mutex;
  std::vector<watched_capture> watched;

  void forget_ended() {
    for (std::size_t index = watched.size(); index-- > 0;) {
      if (!watched[index].has_ended()) continue;
      std::swap(watched[index], watched.back());
      watched.pop_back();
    }
  }
};

void tie_to_graph(device_stream stream, graph_hold_ptr const& claimed) {
  try {
    auto context = std::make_unique<graph_hold_ptr>(claimed);
    active_driver().on_graph_release(
        stream,
        [](void* released) {
          std::unique_ptr<graph_hold_ptr> const hold{static_cast<graph_hold_ptr*>(released)};
          (*hold)->drop_claim();
        },
        context.get());
    static_cast<void>(context.release());
  } catch (...) {
    claimed->drop_claim();
    throw;
  }
}

graph_hold_ptr observed_capture() {
  auto& list = immortal<capture_list>();
  std::scoped_lock const lock{list.mutex};
  list.forget_ended();
  return list.watched.empty() ? nullptr : list.watched.back().facts.hold;
}

bool any_stream_shows_capture(int device) {
  device_stream const legacy{device, stream_ref::legacy().get()};
  return active_driver().capture_of(legacy).status != capture_status::none ||
         any_known_stream_is_capturing(device);
}

struct polled_holds {
  std::mutex mutex;
  std::map<int, graph_hold_ptr> by_device;
};

/// Only the thread that is capturing could safely tie a hold to the graph, so a thread polls.
graph_hold_ptr hold_until_no_stream_shows_capture(int device) {
  auto& polled = immortal<polled_holds>();
  std::scoped_lock const lock{polled.mutex};
  graph_hold_ptr& kept = polled.by_device[device];
  if (kept && !kept->is_released()) return kept;
  auto fresh = std::make_shared<graph_hold>();
  std::thread{[device, fresh] {
    attempt([device] {
      while (any_stream_shows_capture(device)) {
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
      }
    });
    fresh->drop_claim();
  }}.detach();
  return kept = fresh;
}

}  // namespace

std::optional<capture> observe_capture(device_stream stream, graph_hold_ptr const& group) {
  capture_info const info = active_driver().capture_of(stream);
  if (info.status == capture_status::invalidated) {
    throw cuda_error{capture_invalidated_code,
                     "the stream's capture has been invalidated by an earlier error: end it"};
  }
  if (info.status != capture_status::active) return std::nullopt;

  auto& list = immortal<capture_list>();
  std::scoped_lock const lock{list.mutex};
  auto const known = std::ranges::find_if(
      list.watched, [&](watched_capture const& each) { return each.facts.id == info.id; });
  if (known != list.watched.end()) {
    if (group && group != known->facts.hold) {
      throw std::logic_error{
          "a capture joins a graph_group before it allocates or frees, and joins only one"};
    }
    return known->facts;
  }

  list.forget_ended();
  list.watched.reserve(list.watched.size() + 1);
  watched_capture fresh{
      {info.id, nullptr},
      millpond::stream{{.flags = stream_flags::non_blocking, .device = stream.device}}};
  fresh.facts.hold = group && group->add_claim() ? group : std::make_shared<graph_hold>();
  fresh.facts.hold->note_capture(info.id);
  tie_to_graph(stream, fresh.facts.hold);
  fence link = fence::after(stream);
  link.wait_on(fresh.witness_stream());
  // From here the witness is in the capture, and must not be destroyed before that ends.
  watched_capture const& kept = list.watched.emplace_back(std::move(fresh));
  link.renew(kept.witness_stream());
  link.wait_on(stream);
  return kept.facts;
}

bool is_capture_known(int device) { return observed_capture() || any_stream_shows_capture(device); }

graph_hold_ptr capture_in_progress(int device) {
  if (graph_hold_ptr hold = observed_capture()) return hold;
  return any_stream_shows_capture(device) ? hold_until_no_stream_shows_capture(device) : nullptr;
}

}  // namespace millpond::detail

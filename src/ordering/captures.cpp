#include "ordering/captures.hpp"

#include "core/immortal.hpp"
#include "ordering/identity.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/device_wait.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/core/report.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>

namespace millpond::detail {
namespace {

/// A graph's reference to its hold. The graph owns it.
struct graph_reference : non_copyable {
  explicit graph_reference(graph_hold_ptr const& group)
      : hold{group && group->retain() ? group : std::make_shared<graph_hold>()} {}
  ~graph_reference() { hold->release(); }

  graph_hold_ptr hold;
};

/// Nothing announces the end of a capture, so each is listed until its graph has gone.
struct capture_registry {
  std::mutex mutex;
  std::map<capture_id, std::weak_ptr<graph_reference>> graphs;
  std::size_t sweep_at = 0;
};

graph_hold_ptr tie_to_graph(device_stream stream, std::weak_ptr<graph_reference>& listed,
                            graph_hold_ptr const& group) {
  using owner = std::shared_ptr<graph_reference>;
  owner const reference = std::make_shared<graph_reference>(group);
  auto for_graph = std::make_unique<owner>(reference);
  active_driver().on_graph_release(
      stream, [](void* released) { delete static_cast<owner*>(released); }, for_graph.get());
  static_cast<void>(for_graph.release());
  listed = reference;
  return reference->hold;
}

stream_id id_without_asking(stream_ref stream, int device) noexcept {
  if (stream.known() != nullptr) return stream.known()->id;
  if (stream.is_legacy()) return legacy_stream_id(device);
  return stream.is_per_thread() ? per_thread_stream_id(device) : 0;
}

bool invalidate(device_stream stream) {
  driver& device = active_driver();
  if (device.capture_of(stream).status != capture_status::active) return true;
  attempt([&] { static_cast<void>(device.is_idle(stream)); });  // which a capture forbids
  if (device.capture_of(stream).status == capture_status::active) return false;
  send_report({report_kind::failed_call,
               "a free could not tie its block to the graph being captured, as the host is out of "
               "memory or CUDA has failed: the capture will end with an error"});
  return true;
}

}  // namespace

std::optional<capture> observe_capture(device_stream stream, graph_hold_ptr const& group) {
  capture_info const info = active_driver().capture_of(stream);
  if (info.status == capture_status::invalidated) {
    constexpr int cuda_capture_invalidated = 901;
    throw cuda_error{cuda_capture_invalidated,
                     "the stream's capture has been invalidated by an earlier error: end it"};
  }
  if (info.status != capture_status::active) return std::nullopt;

  auto& registry = immortal<capture_registry>();
  std::scoped_lock const lock{registry.mutex};
  if (registry.graphs.size() > registry.sweep_at) {
    std::erase_if(registry.graphs, [](auto const& entry) { return entry.second.expired(); });
    registry.sweep_at = 2 * registry.graphs.size();
  }
  std::weak_ptr<graph_reference>& listed = registry.graphs[info.id];
  if (auto const known = listed.lock()) {
    if (group && group != known->hold) {
      throw std::logic_error{
          "a capture joins a graph_group before it allocates or frees, and joins only one"};
    }
    return capture{info.id, known->hold};
  }
  capture fresh{info.id, tie_to_graph(stream, listed, group)};
  fresh.hold->note_capture(info.id);
  return fresh;
}

absl::InlinedVector<examined_stream, 2> examine(stream_ref stream, int home_device) {
  if (stream.is_default() && !is_detached(stream)) active_driver().check_default_streams();
  if (stream_id const id = stream_identifier{home_device}(stream)) {
    return {{id, locate(stream, home_device), std::nullopt, keeps_frees(stream)}};
  }
  auto const on = [&](int device) -> examined_stream {
    device_stream const located = locate(stream, device);
    return {id_without_asking(stream, device), located, observe_capture(located),
            keeps_frees(stream)};
  };
  int const current = active_driver().current_device();
  if (!stream.is_default() || stream.known() != nullptr || current == home_device)
    return {on(home_device)};
  return {on(home_device), on(current)};
}

std::optional<examined_stream> find_capturing(stream_ref stream, int home_device) {
  for (examined_stream& each : examine(stream, home_device)) {
    if (each.in_capture) return std::move(each);
  }
  return std::nullopt;
}

bool invalidate_capture(stream_ref stream, int home_device) noexcept {
  bool is_safe = stream_identifier{home_device}(stream) != 0;
  attempt([&] {
    is_safe = is_safe ||
              (invalidate(locate_for_caller(stream)) && invalidate(locate(stream, home_device)));
  });
  return is_safe;
}

}  // namespace millpond::detail

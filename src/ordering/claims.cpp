#include "ordering/claims.hpp"

#include "ordering/identity.hpp"

#include <algorithm>
#include <utility>

namespace millpond::detail {
namespace {

/// Zero for a raw stream, whose id cannot be asked while it may be capturing.
stream_id id_without_asking(stream_ref stream, int device) noexcept {
  if (stream.known() != nullptr) return stream.known()->id;
  if (stream.is_legacy()) return legacy_stream_id(device);
  return stream.is_per_thread() ? per_thread_stream_id(device) : 0;
}

}  // namespace

examined_stream::examined_stream(stream_ref stream, stream_id id, int home_device) {
  if (id != 0) {
    meanings_.push_back({{stream, id, home_device}, std::nullopt});
    return;
  }
  auto const add_meaning = [&](int device) {
    timeline line{stream, id_without_asking(stream, device), device};
    std::optional<capture> in_capture = observe_capture(line.stream());
    meanings_.push_back({std::move(line), std::move(in_capture)});
  };
  add_meaning(home_device);
  if (!stream.is_default()) return;
  if (int const current = active_driver().current_device(); current != home_device) {
    add_meaning(current);
  }
}

examined_stream::meaning const* examined_stream::capturing() const noexcept {
  auto const* const found = std::ranges::find_if(
      meanings_, [](meaning const& each) { return each.in_capture.has_value(); });
  return found != meanings_.end() ? found : nullptr;
}

void claims::add(examined_stream const& stream) {
  for (auto const& [line, in_capture] : stream.meanings()) {
    // In a capture the work that counts is what came before it: the graph may never be launched.
    prior_work so_far{line, std::nullopt};
    if (in_capture) {
      add(in_capture->hold);
    } else if (line.is_raw()) {
      so_far.end = fence::after(line.stream());
    }
    add(std::move(so_far));
  }
}

void claims::add(graph_hold_ptr const& graph) {
  if (std::ranges::find(graphs, graph) == graphs.end()) graphs.push_back(graph);
}

void claims::add(prior_work later) {
  stream_id const id = later.source.id();
  auto* const earlier = std::ranges::find_if(
      work, [&](prior_work const& each) { return id != 0 && each.source.id() == id; });
  if (earlier != work.end()) {
    *earlier = std::move(later);
  } else {
    work.push_back(std::move(later));
  }
}

bool claims::lacks_fence() const noexcept {
  return has_unknown_work ||
         std::ranges::any_of(work, [](prior_work const& each) { return !each.end; });
}

graph_hold_ptr claims::live_graph() const noexcept {
  auto const* const found = std::ranges::find_if_not(graphs, &graph_hold::is_released);
  return found != graphs.end() ? *found : nullptr;
}

}  // namespace millpond::detail

#pragma once

#include "ordering/captures.hpp"
#include "ordering/graph_hold.hpp"
#include "ordering/timeline.hpp"

#include <absl/container/inlined_vector.h>

#include <limits>
#include <optional>

namespace millpond::detail {

/// A stream that a call was made on, looked at closely. A default stream while another device is
/// current could mean either device's, so it is taken to mean both.
class examined_stream {
 public:
  /// `id` is what the `stream_identifier` of `home_device` said.
  examined_stream(stream_ref stream, stream_id id, int home_device);

  struct meaning {
    timeline line;
    std::optional<capture> in_capture;
  };

  [[nodiscard]] absl::InlinedVector<meaning, 2> const& meanings() const noexcept {
    return meanings_;
  }
  /// The first meaning that is capturing, or null.
  [[nodiscard]] meaning const* capturing() const noexcept;

 private:
  absl::InlinedVector<meaning, 2> meanings_;
};

/// What must end before a freed block is safe to use again.
struct claims {
  /// Inside a call on the stream: its work so far, and the graph that it is capturing. A stream
  /// that can be fenced from outside has its fence left for later, and so its later work counts
  /// too.
  void add(examined_stream const& stream);
  void add(graph_hold_ptr const& graph);
  /// Replaces earlier work of the same stream.
  void add(prior_work later);

  [[nodiscard]] bool empty() const noexcept { return work.empty() && graphs.empty(); }
  /// Whether, for now, only a fence on the whole device can cover the work.
  [[nodiscard]] bool lacks_fence() const noexcept;
  /// One of the graphs that is not yet released, or null.
  [[nodiscard]] graph_hold_ptr live_graph() const noexcept;

  absl::InlinedVector<prior_work, 1> work;
  absl::InlinedVector<graph_hold_ptr, 1> graphs;
  bool has_unknown_work = false;
  /// Captures later than this, in the group that holds the block, may take it.
  capture_id shareable_after = std::numeric_limits<capture_id>::max();
};

}  // namespace millpond::detail

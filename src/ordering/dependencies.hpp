#pragma once

#include "core/device_set.hpp"
#include "ordering/captures.hpp"
#include "ordering/fence.hpp"
#include "ordering/stream_state.hpp"

#include <absl/container/inlined_vector.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>

namespace millpond::detail {

/// What a freed block waits for next.
struct blocker {
  enum kind_type : std::uint8_t {
    nothing,
    one_stream,       ///< A fence of stream `id`, and nothing else.
    several_streams,  ///< Fences, of which the first is stream `id`'s.
    unfenced,         ///< A wait for the device. If `id` is not zero, only that stream has work.
    kept,  ///< The same, for a stream `id` that keeps its frees and may come back to them.
    fences_then_kept,  ///< Fences, of which the first is stream `id`'s, before it is `kept`.
    graph,             ///< The release of a hold, whose address is `id`.
    graph_of_group,    ///< The same, but later captures that share the hold may take the block.
    lost,              ///< CUDA failed so badly that no one can tell.
    kind_count
  };

  friend auto operator<=>(blocker const&, blocker const&) = default;

  kind_type kind = nothing;
  std::uint64_t id = 0;
};

/// The fences, devices and graphs that a block must wait for before it is used again.
///
/// In the calls that take one, `home_device` is the resource's, and may be `any_device`.
class dependencies {
 public:
  /// For a block that is allocated in a capture.
  void set_origin(capture const& origin);
  /// Whether it is from that capture, and `record_use` has not been called for it.
  [[nodiscard]] bool is_only_from(capture const& origin) const noexcept;

  /// Inside `record_use`. It covers the work of a known or legacy stream up to the free, and that
  /// of any other up to now.
  void add_use(stream_ref stream, int home_device);
  /// Inside the free. Work that it cannot fence is left unfenced, and a capture that it cannot
  /// follow is invalidated.
  void add_free(stream_ref stream, int home_device) noexcept;

  /// It replaces an earlier fence of that stream.
  void add_fence(stream_id stream, fence after_work);
  /// All the work so far on some devices. If only one stream's matters, `stream` is its id.
  void add_unfenced(device_set devices, stream_id stream = 0) noexcept;
  void add_graph(graph_hold_ptr const& hold);
  /// Lets the captures that come later in the block's group take it.
  void share_with_later_captures(capture_id latest) noexcept { shared_after_ = latest; }
  /// Adds the work of `more`, but not its graphs.
  void add_work_of(dependencies const& more);

  /// Drops what is known to be over, with no driver call.
  blocker next() noexcept;
  /// The same, after asking about the fences in order until one is pending.
  blocker poll();
  /// For a block that is behind `graph_of_group`.
  [[nodiscard]] bool may_pass_to(capture const& taker);
  /// One of the graphs that is not yet released, or null.
  [[nodiscard]] graph_hold_ptr live_graph() const noexcept;

  /// Waits on the host for all but the graphs.
  void wait() const;
  /// Puts the later work of `stream` behind the fences.
  void wait_on(device_stream stream) const;

 private:
  struct stream_fence {
    stream_id stream;
    fence after_work;
  };
  /// A stream from `record_use`, to be fenced at the free.
  struct user {
    stream_id id;
    device_stream stream;
    std::shared_ptr<stream_state> state;  // null for the legacy stream
  };

  void add_work(examined_stream const& source);
  void add_work(stream_id stream, int device, std::optional<fence> const& after_work) noexcept;
  void add_work(user const& source) noexcept;
  void drop_passed_fences();
  [[nodiscard]] bool is_kept() const noexcept { return is_kept_ && unfenced_stream_ != 0; }

  absl::InlinedVector<stream_fence, 2> fences_;
  absl::InlinedVector<user, 1> users_;
  absl::InlinedVector<graph_hold_ptr, 1> graphs_;  // the origin's is the first
  device_set unfenced_;
  stream_id unfenced_stream_ = 0;
  std::uint64_t unfenced_since_ = 0;  // from `device_waits_begun`
  capture_id origin_ = 0;
  capture_id shared_after_ = 0;  // zero if it is not shared
  bool has_uses_ = false;
  bool is_kept_ = false;  // freed on a stream that keeps its frees, and has not ended
  bool is_lost_ = false;
};

/// Waits for each. Once CUDA has shut down, there is nothing to wait for.
void wait_for_devices(device_set devices);

/// The devices that may have work of `stream`: its own and the resource's, or every one where CUDA
/// does not say, as in an invalidated capture.
[[nodiscard]] device_set possible_devices(stream_ref stream, int home_device) noexcept;

/// For a free that finds no host memory in which to defer its block: waits for the devices at once.
/// Returns whether the block is then safe to use again.
[[nodiscard]] bool wait_in_place_of_deferring(stream_ref stream, int home_device) noexcept;

}  // namespace millpond::detail

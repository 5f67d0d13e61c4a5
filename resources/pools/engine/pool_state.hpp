#pragma once

#include "core/relaxed.hpp"
#include "ordering/claims.hpp"
#include "placement/free_ranges.hpp"
#include "placement/records.hpp"
#include "pools/engine/backlog.hpp"
#include "pools/engine/graph_branches.hpp"
#include "pools/engine/lane_table.hpp"

#include <cstddef>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace millpond::detail {

/// What a pool knows of a live block that has `has_claims` set.
struct block_notes {
  std::optional<capture> allocated_in;
  claims uses;  ///< From `record_use`.

  /// Some graph that may still use the block, or null.
  [[nodiscard]] graph_hold_ptr live_graph() const noexcept {
    return allocated_in && !allocated_in->hold->is_released() ? allocated_in->hold
                                                              : uses.live_graph();
  }
};

/// Where each of a pool's bytes is: live, idle in a lane, in the backlog, in a graph's branch, or
/// common. All of it needs `mutex`, which is taken before any lane's lock.
struct pool_state {
  static constexpr holder_tag common_tag = 1;
  static constexpr holder_tag hole_tag = 2;
  /// The spare records that a lane is given at a time.
  static constexpr std::size_t records_per_lane = 128;

  pool_state(int on_device, std::optional<std::size_t> max_size, bool allows_device_fence);

  /// The lane of a stream that is not capturing, made or taken over if need be. It is not locked.
  [[nodiscard]] lane& lane_for(stream_ref stream, stream_id id);
  /// Moves to the backlog what the locked lane can give up, of one zone or of both.
  void drain(lane& source, std::optional<unsigned> zone = std::nullopt);
  /// Also moves what only a fence on the whole device can cover.
  void drain_unfenced_too(lane& source);
  /// Moves to `common` what has become safe for every stream.
  void collect(bool may_add_waits);

  /// One of the devices of `fence_devices` on which that is known to end a capture.
  [[nodiscard]] std::optional<int> capturing_device() const;
  /// Leaves the strays that no graph holds to a fence on the whole device.
  void strand_strays() noexcept;
  /// A fence on the whole of each device whose streams have used the pool.
  [[nodiscard]] std::vector<fence> fence_devices() const;

  /// With every lane locked: folds the lanes' peaks into `peak_live`.
  void add_up_peaks() noexcept;
  /// The sum over the lanes of a member that can be glanced at.
  [[nodiscard]] std::size_t sum(relaxed<std::size_t> lane::* member) const noexcept;

  [[nodiscard]] std::size_t room_under_cap() const noexcept;
  void add_reserved(std::size_t bytes) noexcept;

  int device;
  std::optional<std::size_t> cap;
  bool may_fence_device;

  std::mutex mutex;
  holder_tag next_tag = hole_tag + 1;
  relaxed<std::size_t> reserved;
  std::size_t peak_reserved = 0;
  std::size_t peak_live = 0;
  std::vector<bool> devices_seen;  ///< Those whose streams have used the pool.

  record_store records;
  free_ranges common{common_tag, records};  ///< No work is pending on these.
  lane_table lanes;
  backlog waiting;
  graph_branches branches;
  std::unordered_map<address, block_notes> notes;  // Abseil's does not survive a `bad_alloc`
  range_list strays;     ///< Freed when no batch could be made. Their notes name their graphs.
  range_list abandoned;  ///< Freed when CUDA could not tell of a capture: never safe again.
};

}  // namespace millpond::detail

#pragma once

#include "pools/engine/slow_call.hpp"

#include <algorithm>
#include <cstddef>

namespace millpond::detail {

/// Decides when a stream that lacks memory takes the idle ranges of others, while memory is not
/// short. Taking costs time, and mixes the streams' ranges so that their threads share cache lines.
/// So a lane is drained when its ranges are large for the pool or, as often as calls pay for, when
/// it holds far more than it uses.
class sharing_budget {
 public:
  /// Moves ranges of a zone from other lanes to the backlog. Returns whether it moved any.
  bool drain_worthwhile_lanes(slow_call& call, unsigned zone);

  /// Takes whether the streams just drained were still at work. Returns whether they have been idle
  /// for many drains, as streams that take turns are.
  [[nodiscard]] bool note_turn(bool overlapped) noexcept {
    constexpr unsigned calm_turns_needed = 64;
    calm_turns_lacking_ = overlapped ? calm_turns_needed : std::max(calm_turns_lacking_, 1U) - 1;
    return calm_turns_lacking_ == 0;
  }

 private:
  static constexpr std::size_t most_credit = 128;

  [[nodiscard]] bool is_worthwhile(lane const& source, unsigned zone,
                                   std::size_t reserved) noexcept;

  std::size_t credit_ = most_credit;  // in drains
  std::size_t earned_by_calls_ = 0;
  unsigned calm_turns_lacking_ = 0;
};

/// Moves to the backlog what every lane but `spared` can give up at one instant.
void drain_all_lanes(slow_call& call, lane const* spared = nullptr);

/// Waits on the host for all that the backlog has fences for, and collects it.
void settle_backlog(slow_call& call, bool hold_locks);

/// The idle bytes that only a fence on the whole device can cover, once the lanes are drained.
[[nodiscard]] std::size_t unfenced_bytes(slow_call const& call) noexcept;

/// Puts everything idle behind a fence on the whole device, unless a capture is known to be in
/// progress. Returns whether it did.
bool fence_whole_device(slow_call& call);

}  // namespace millpond::detail

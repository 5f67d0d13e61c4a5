#pragma once

#include "placement/placement_finder.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/policy.hpp"
#include "pools/engine/requester.hpp"

#include <optional>

namespace millpond::detail {

/// What a pool's refills share.
struct refill_context {
  backing* source = nullptr;
  flush_budget flushes;
  std::size_t shortages = 0;  ///< Requests that have come to the last step.
};

/// Finds memory for a slow call, by ever more costly steps, down to the verdict that there is none.
/// Each step returns a range that belongs to no one and is safe for the requester, or null.
class refill {
 public:
  refill(requester& call, refill_context& context, demand const& wanted) noexcept
      : call_{call}, heap_{call.heap()}, context_{context}, wanted_{wanted} {
    call.merge_quick_lists(wanted.shape.zone);
  }

  [[nodiscard]] range* run() MILLPOND_HEAP_LOCKED;
  /// From the requester's own ranges and the central free list, with no driver call.
  [[nodiscard]] range* from_idle(pressure level) MILLPOND_HEAP_LOCKED;

 private:
  // In the order in which they are tried.
  [[nodiscard]] range* from_deferred_frees() MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* from_surplus_of_others() MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* from_anywhere_if_oversized() MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* from_other_zone_if_wasteful() MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* from_backing(pressure level) MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* behind_other_streams() MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* after_host_waits() MILLPOND_HEAP_LOCKED;

  [[nodiscard]] bool take_own_deferred_frees() MILLPOND_HEAP_LOCKED;
  void keep_flushed(range_list& safe) MILLPOND_HEAP_LOCKED;
  /// Flushes every cache, waits on the host for what they held, and collects it.
  void wait_for_all(flush_depth depth, bool keeps_locks) MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* from_backing_or_other_zone() MILLPOND_HEAP_LOCKED;
  /// Sets `wanted_.peak_live`, and returns what will be live.
  std::size_t count_peak() MILLPOND_HEAP_LOCKED;
  /// What `backing::is_better_given_back` is taken only in place of a wait or a failure.
  [[nodiscard]] range* from_other_zone(pressure level, bool is_last_resort) MILLPOND_HEAP_LOCKED;
  [[nodiscard]] std::optional<placement> find_idle(unsigned zone, pressure level) const noexcept
      MILLPOND_HEAP_LOCKED;
  [[nodiscard]] range* take(placement const& where) MILLPOND_HEAP_LOCKED;
  [[nodiscard]] std::optional<placement> place_in_free_list(
      block_shape shape, pressure level) const noexcept MILLPOND_HEAP_LOCKED;
  /// What the requester could have with no wait for the device.
  [[nodiscard]] std::size_t attainable_bytes() const MILLPOND_HEAP_LOCKED;
  void draw_ahead(range& block) noexcept MILLPOND_HEAP_LOCKED;

  requester& call_;
  central_heap& heap_;
  refill_context& context_;
  demand wanted_;
};

}  // namespace millpond::detail

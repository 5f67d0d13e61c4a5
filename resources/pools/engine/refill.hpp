#pragma once

#include "placement/site.hpp"
#include "pools/engine/backing/backing.hpp"
#include "pools/engine/sharing.hpp"
#include "pools/engine/slow_call.hpp"

#include <optional>

namespace millpond::detail {

/// Finds memory for a slow call, by ever more costly means, down to the verdict that there is none.
class refill {
 public:
  refill(slow_call& call, backing& source, sharing_budget& sharing, demand const& wanted) noexcept
      : call_{&call}, pool_{&call.pool()}, source_{&source}, sharing_{&sharing}, wanted_{wanted} {
    if (lane* const own_lane = call.own_lane()) own_lane->merge_spares(wanted.shape.zone);
  }

  /// A range that belongs to no one and is safe for the caller, or null.
  [[nodiscard]] range* run();
  /// The same from what is at hand, with no driver call.
  [[nodiscard]] range* from_idle(pressure level);

 private:
  [[nodiscard]] range* without_waiting();
  [[nodiscard]] range* in_shortage();
  void collect_drained();
  [[nodiscard]] bool take_back_own();
  [[nodiscard]] range* from_idle_in(unsigned zone, pressure level);
  [[nodiscard]] std::optional<site> site_in_common(block_shape shape,
                                                   pressure level) const noexcept;
  [[nodiscard]] std::size_t attainable_bytes() const;
  void draw_ahead(range& block) noexcept;

  slow_call* call_;
  pool_state* pool_;
  backing* source_;
  sharing_budget* sharing_;
  demand wanted_;
};

}  // namespace millpond::detail

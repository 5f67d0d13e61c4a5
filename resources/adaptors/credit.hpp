#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace millpond::detail {

/// Keeps a sum under a ceiling with no shared counter. The room under the ceiling is credit, spread
/// over `thread_shards`: a thread spends its own, and a free adds to it. One that runs out stops
/// the others and calls this, which spends `wanted` and returns how much of it nobody had.
template <class Shard, class CreditOf>
[[nodiscard]] std::int64_t spend_pooled_credit(Shard& own, std::span<Shard* const> all,
                                               std::int64_t wanted, CreditOf credit_of) noexcept {
  // Half of each one's first, so that neither side has to come back soon.
  for (std::int64_t const divisor : {2, 1}) {
    if (credit_of(own) >= wanted) break;
    for (Shard* const other : all) {
      std::int64_t const taken = credit_of(*other) / divisor;
      credit_of(*other) -= taken;
      credit_of(own) += taken;
      if (divisor == 1 && credit_of(own) >= wanted) break;
    }
  }
  std::int64_t const spent = std::min(wanted, credit_of(own));
  credit_of(own) -= spent;
  return wanted - spent;
}

}  // namespace millpond::detail

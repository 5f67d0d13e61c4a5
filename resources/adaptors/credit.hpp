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
  auto const take = [&](Shard& other, std::int64_t amount) {
    std::int64_t const taken = std::clamp<std::int64_t>(amount, 0, credit_of(other));
    credit_of(other) -= taken;
    credit_of(own) += taken;
  };
  if (credit_of(own) < wanted) {
    // Each keeps an even share of what will be left, so that none has to come back soon.
    std::int64_t left = -wanted;
    for (Shard* const one : all) left += credit_of(*one);
    std::int64_t const share = std::max<std::int64_t>(left, 0) / std::ssize(all) + 1;
    for (Shard* const other : all) take(*other, credit_of(*other) - share);
    for (Shard* const other : all) take(*other, wanted - credit_of(own));
  }
  std::int64_t const spent = std::min(wanted, credit_of(own));
  credit_of(own) -= spent;
  return wanted - spent;
}

}  // namespace millpond::detail

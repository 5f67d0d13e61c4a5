#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace millpond::detail {

/// Keeps a sum under a ceiling with no shared counter. Credit is the part of the room under the
/// ceiling that one of the `thread_shards` holds: an allocation takes from its thread's, and a free
/// adds to it. A thread that runs out locks every shard and calls this, which takes `wanted` from
/// all of them and returns the shortfall.
template <class Shard, class CreditOf>
[[nodiscard]] std::int64_t spend_pooled_credit(Shard& own, std::span<Shard* const> all,
                                               std::int64_t wanted, CreditOf credit_of) noexcept {
  auto const take = [&](Shard& other, std::int64_t amount) {
    std::int64_t const taken = std::clamp<std::int64_t>(amount, 0, credit_of(other));
    credit_of(other) -= taken;
    credit_of(own) += taken;
  };
  if (credit_of(own) < wanted) {
    // Leave each shard an even part of what remains, so that none runs out again soon.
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

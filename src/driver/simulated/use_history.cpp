#include "driver/simulated/use_history.hpp"

#include <algorithm>

namespace millpond::detail::simulated {

void latest_uses::add(use const& latest, clock const& finished) {
  auto const is_stale = [&](use const& earlier) {
    return earlier.at.chain == latest.at.chain || finished.covers(earlier.at);
  };
  uses_.erase(std::remove_if(uses_.begin(), uses_.end(), is_stale), uses_.end());
  uses_.push_back(latest);
}

use const* latest_uses::find_outside(clock const& one, clock const& other) const {
  for (use const& earlier : uses_) {
    if (!one.covers(earlier.at) && !other.covers(earlier.at)) return &earlier;
  }
  return nullptr;
}

std::optional<use> use_history::add(byte_range range, use const& next, clock const& behind,
                                    clock const& finished) {
  std::optional<use> rival;
  bytes_.visit(range, [&](byte_range /*part*/, history const* past) {
    if (past == nullptr) return;
    if (!behind.covers(past->write.at) && !finished.covers(past->write.at)) {
      rival = past->write;
    } else if (next.writes) {
      if (use const* const read = past->reads.find_outside(behind, finished)) rival = *read;
    }
  });
  if (next.writes) {
    bytes_.assign(range, {.write = next});
  } else {
    bytes_.update(range, [&](history& past) { past.reads.add(next, finished); });
  }
  return rival;
}

}  // namespace millpond::detail::simulated
